# Man pages and completions come from running the programs.
if meson.can_run_host_binaries()
  subdir('reference')
endif
