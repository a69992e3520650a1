foreach name : ['rotation', 'versions']
  tested = declare_dependency(sources: files('../../../collector/policy' / name + '.c'))
  unit_tests += {'collector' / name: [tested, xxhash]}
endforeach
presence = declare_dependency(sources: files('../../../collector/control/presence.c'))
unit_tests += {'collector/presence': [presence]}
