foreach name : ['core', 'type_names']
  unit_tests += {'dumps/' + name: [dumps]}
endforeach
