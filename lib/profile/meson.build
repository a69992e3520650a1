profile_deps = [base, proto, xxhash, zstd]
profile = declare_dependency(
  link_with: static_library(
    'profile',
    'frames.c',
    'idmap.c',
    'origin.c',
    'profile.c',
    'rewrite.c',
    dependencies: profile_deps,
  ),
  dependencies: profile_deps,
)
