foreach name : ['frames', 'image', 'names', 'source_link', 'symbol_path']
  unit_tests += {'symbols' / name: [symbols]}
endforeach
unit_tests += {'symbols/pdb': [symbols, profile]}
executable('describe-symbols', 'describe.c', dependencies: symbols)
