spec = declare_dependency(
  link_with: static_library(
    'spec',
    'cadence.c',
    'catalogue.c',
    'choice.c',
    'continuous.c',
    'cron.c',
    'kernel.c',
    'pause.c',
    'preset.c',
    'provider.c',
    'retention.c',
    'spec.c',
    'tracing.c',
    dependencies: base,
  ),
  dependencies: base,
)
