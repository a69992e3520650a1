wire_deps = [base, proto, dependency('libcurl'), dependency('libsodium')]
wire = declare_dependency(
  link_with: static_library(
    'wire',
    'address.c',
    'envelope.c',
    'http.c',
    'messages.c',
    'secret.c',
    'status.c',
    'upload.c',
    dependencies: wire_deps,
  ),
  dependencies: wire_deps,
)

nanomsg = dependency('nanomsg')
