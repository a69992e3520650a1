foreach name : ['config', 'cursor', 'log', 'options', 'selector', 'text', 'units']
  unit_tests += {'base' / name: []}
endforeach
