foreach name : ['address', 'envelope']
  unit_tests += {'wire' / name: [wire]}
endforeach
