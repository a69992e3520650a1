fuzz_targets += {'dumps/core': [dumps]}
