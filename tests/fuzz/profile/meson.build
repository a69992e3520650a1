fuzz_targets += {'profile/stored_forms': [profile]}
