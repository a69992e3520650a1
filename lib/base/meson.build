base_deps = [glib, jansson, math, threads]
base = declare_dependency(
  link_with: static_library(
    'base',
    'child.c',
    'config.c',
    'cursor.c',
    'error.c',
    'files.c',
    'input.c',
    'json.c',
    'labels.c',
    'log.c',
    'loop.c',
    'options.c',
    'selector.c',
    'text.c',
    'units.c',
    include_directories: root,
    dependencies: base_deps,
  ),
  include_directories: root,
  dependencies: base_deps,
)
