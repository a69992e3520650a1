formats_deps = [base, profile, dotnet]
formats = declare_dependency(
  link_with: static_library(
    'formats',
    'export.c',
    'folded.c',
    'formats.c',
    'import.c',
    'textfile.c',
    dependencies: formats_deps,
  ),
  dependencies: formats_deps,
)
