foreach name : ['frames', 'image', 'names']
  unit_tests += {'symbols' / name: [symbols]}
endforeach
foreach name : ['pdb', 'source_link', 'symbol_path']
  unit_tests += {'symbols' / name: [symbols]}
endforeach
executable('describe-symbols', 'describe.c', dependencies: symbols)
