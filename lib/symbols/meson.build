symbols_deps = [
  base,
  cc.find_library('iberty'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('zlib'),
]
symbols = declare_dependency(
  link_with: static_library(
    'symbols',
    'code.c',
    'convert.c',
    'frames.c',
    'functions.c',
    'go.c',
    'image.c',
    'kallsyms.c',
    'names.c',
    'plt.c',
    'table.c',
    dependencies: symbols_deps,
  ),
  dependencies: symbols_deps,
)
