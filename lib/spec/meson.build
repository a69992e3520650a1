spec = declare_dependency(
  link_with: static_library('spec', 'cadence.c', 'cron.c', 'spec.c', dependencies: base),
  link_with: static_library('spec', 'retention.c', 'spec.c', dependencies: base),
  dependencies: base,
)
