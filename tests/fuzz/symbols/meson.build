fuzz_targets += {'symbols/elf': [symbols], 'symbols/table': [symbols]}
