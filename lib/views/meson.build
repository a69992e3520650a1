views_deps = [base, profile]
views = declare_dependency(
  link_with: static_library(
    'views',
    'table.c',
    dependencies: views_deps,
  ),
  dependencies: views_deps,
)
