foreach name : ['dominators', 'gcdump', 'names', 'snapshot', 'stream']
  unit_tests += {'heap/' + name: [heap]}
endforeach
