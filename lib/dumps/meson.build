# It loads a runtime's code, so the collector must never depend on it.
dumps_deps = [heap, dependency('dl')]
dumps = declare_dependency(
  link_with: static_library(
    'dumps',
    'core.c',
    'dac.c',
    'graph.c',
    'handles.c',
    'helper.c',
    'helper_main.c',
    'layout.c',
    'object_types.c',
    'objects.c',
    'other_roots.c',
    'parcel.c',
    'runtime.c',
    'statics.c',
    'target.c',
    'threads.c',
    'type_names.c',
    dependencies: dumps_deps,
  ),
  dependencies: dumps_deps,
)
