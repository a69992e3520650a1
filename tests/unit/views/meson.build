parts = declare_dependency(
  link_with: static_library('parts', 'parts.c', 'simulation.c', dependencies: [unit, views]),
  dependencies: views,
)
foreach name : ['flame', 'model', 'pattern', 'pipeline', 'presets', 'reports', 'trend', 'trust', 'verdicts', 'when']
  unit_tests += {'views' / name: [parts]}
endforeach
unit_tests += {'views/fired': [views]}
