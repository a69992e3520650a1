foreach name : ['code', 'cpu_times', 'governor', 'headroom', 'identity', 'ipc', 'process']
  unit_tests += {'agent' / name: [agent]}
endforeach
unit_tests += {'agent/images': [agent]}
unit_tests += {'agent/triggered': [agent]}
unit_tests += {'agent/exit_status': [agent], 'agent/log_files': [agent], 'agent/watchers': [agent]}
unit_tests += {'agent/pace': [agent]}
unit_tests += {'agent/counting': [agent], 'agent/loader': [agent]}
unit_tests += {'agent/tracer_modules': [declare_dependency(sources: files('../../../agent/tracer/modules.c'))]}

# Optimised in every build, since the round trip reads some 350,000 methods.
il_optimised = declare_dependency(
  link_with: static_library('il', il_sources, include_directories: root, override_options: ['optimization=2']),
)
unit_tests += {'agent/il': [il_optimised]}
executable(
  'il-round-trip',
  'il_round_trip.c',
  dependencies: [il_optimised, symbols],
  override_options: ['optimization=2'],
)
