# The system tests start the sanitized programs ten thousand times. These settings make that cheaper,
# and are empty in any other build.
quick_start = declare_dependency()
table_cache = declare_dependency()
if get_option('tests') and get_option('b_sanitize') != 'none' and cc.get_id() == 'gcc'
  quick_start = declare_dependency(link_args: ['-no-pie', '-static-libasan', '-static-libubsan'])
  table_cache = declare_dependency(
    sources: files('table_cache.c'),
    link_args: '-Wl,--wrap=image_helper_convert_elf,--wrap=image_helper_convert_kallsyms',
  )
endif
