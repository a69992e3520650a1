executable(
  'fleetprof',
  'command.c',
  'main.c',
  'view.c',
  dependencies: [views],
  install: true,
)
