views_deps = [base, profile, formats, math]
views = declare_dependency(
  link_with: static_library(
    'views',
    'analysis.c',
    'by.c',
    'callers.c',
    'diff.c',
    'export.c',
    'flame.c',
    'info.c',
    'report.c',
    'source.c',
    'stored.c',
    'table.c',
    'top.c',
    'tree.c',
    'trust.c',
    'views.c',
    embed.process('flame.html', 'flame.js'),
    dependencies: views_deps,
  ),
  dependencies: views_deps,
)
