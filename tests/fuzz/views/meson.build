fuzz_targets += {'views/pattern': [profile]}
