spec = declare_dependency(
  link_with: static_library('spec', 'cadence.c', 'cron.c', 'pause.c', 'retention.c', 'spec.c', dependencies: base),
  dependencies: base,
)
