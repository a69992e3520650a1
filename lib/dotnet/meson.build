dotnet_deps = [profile]
dotnet = declare_dependency(
  link_with: static_library(
    'dotnet',
    'address_map.c',
    'attribution.c',
    'blocks.c',
    'code_map.c',
    'cpu_log.c',
    'events.c',
    'framing.c',
    'names.c',
    'nettrace.c',
    'payload.c',
    'spelling.c',
    'stacks.c',
    'survey.c',
    dependencies: dotnet_deps,
  ),
  dependencies: dotnet_deps,
)
