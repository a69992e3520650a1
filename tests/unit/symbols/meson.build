foreach name : ['frames', 'image', 'names']
  unit_tests += {'symbols' / name: [symbols]}
endforeach
