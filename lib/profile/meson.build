profile_deps = [base, proto, xxhash, zstd]
profile = declare_dependency(
  link_with: static_library(
    'profile',
    'codec.c',
    'compact.c',
    'filter.c',
    'frames.c',
    'idmap.c',
    'merge.c',
    'origin.c',
    'outline.c',
    'pattern.c',
    'presets.c',
    'profile.c',
    'rewrite.c',
    'rules.c',
    'tally.c',
    'tree.c',
    'when.c',
    dependencies: profile_deps,
  ),
  dependencies: profile_deps,
)
