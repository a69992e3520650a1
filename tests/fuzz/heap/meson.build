fuzz_targets += {'heap/gcdump': [heap], 'heap/stream': [heap]}
