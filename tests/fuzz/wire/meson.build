fuzz_targets += {'wire/envelope': [wire]}
