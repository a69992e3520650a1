dotnet_deps = [profile]
dotnet = declare_dependency(
  link_with: static_library(
    'dotnet',
    'nettrace.c',
    dependencies: dotnet_deps,
  ),
  dependencies: dotnet_deps,
)
