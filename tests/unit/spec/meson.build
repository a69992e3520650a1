unit_tests += {'spec/cron': [spec], 'spec/spec': [spec]}
