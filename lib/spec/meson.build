spec = declare_dependency(
  link_with: static_library('spec', 'spec.c', dependencies: base),
  dependencies: base,
)
