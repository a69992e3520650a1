fuzz_targets += {'symbols/elf': [symbols], 'symbols/table': [symbols]}
fuzz_targets += {'symbols/assembly': [symbols], 'symbols/pdb': [symbols]}
