fuzz_targets += {'spec/cron': [spec], 'spec/provider': [spec]}
