foreach name : ['jsonstream', 'pprof', 'readers', 'round_trip', 'textfile']
  unit_tests += {'formats' / name: [formats]}
endforeach
