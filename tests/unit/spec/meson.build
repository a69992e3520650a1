unit_tests += {'spec/cron': [spec], 'spec/spec': [spec]}
unit_tests += {'spec/retention': [spec], 'spec/spec': [spec]}
