heap_deps = [base, profile, dotnet, math]
heap = declare_dependency(
  link_with: static_library(
    'heap',
    'addresses.c',
    'dominators.c',
    'gcdump_read.c',
    'gcdump_write.c',
    'graph.c',
    'names.c',
    'paths.c',
    'query.c',
    'roots.c',
    'snapshot.c',
    'space.c',
    'spanning.c',
    'stream.c',
    'walk.c',
    dependencies: heap_deps,
    override_options: ['optimization=2'], # also in debug builds: tests walk millions of objects
  ),
  dependencies: heap_deps,
)
