fuzz_targets += {'spec/cron': [spec]}
