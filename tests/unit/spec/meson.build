unit_tests += {'spec/cron': [spec], 'spec/provider': [spec], 'spec/retention': [spec], 'spec/spec': [spec]}
unit_tests += {'spec/choice': [spec]}
unit_tests += {'spec/condition': [spec]}
unit_tests += {'spec/trigger': [spec]}
