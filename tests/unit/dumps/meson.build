foreach name : ['core', 'runtime', 'type_names']
  unit_tests += {'dumps/' + name: [dumps]}
endforeach
