il_sources = files('il_decode.c', 'il_encode.c', 'il_opcodes.c', 'il_rewrite.c')

# It is linked against no library, and takes what it needs from the C library of the process that
# loads it. One file thus serves containers with any glibc, or with musl.
tracer_library = shared_module(
  'fleetprof-tracer',
  'chosen.c',
  'clr.c',
  'hooks.c',
  'metadata.c',
  'modules.c',
  'profiler.c',
  'rejit.c',
  'requests.c',
  'service.c',
  'tree.c',
  il_sources,
  include_directories: root,
  c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS', '-mgeneral-regs-only', '-fno-sanitize=all', '-fno-lto'],
  link_args: ['-nostdlib', '-lgcc', '-Wl,-z,now'],
  gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
  install: true,
  install_dir: 'lib/fleetprof',
)
