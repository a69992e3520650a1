foreach name : ['config', 'cursor', 'options', 'selector', 'text', 'units']
  unit_tests += {'base' / name: []}
endforeach
