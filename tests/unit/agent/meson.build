foreach name : ['code', 'counting', 'cpu_times', 'exit_status', 'first_reading', 'governor',
                'headroom', 'identity', 'images', 'ipc', 'loader', 'log_files', 'methods', 'pace',
                'process', 'tracefs', 'triggered', 'watchers']
  unit_tests += {'agent' / name: [agent]}
endforeach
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
