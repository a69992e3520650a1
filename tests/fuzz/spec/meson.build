fuzz_targets += {'spec/cron': [spec], 'spec/provider': [spec]}
fuzz_targets += {'spec/condition': [spec]}
