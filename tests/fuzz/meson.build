# Each folder adds its targets to `fuzz_targets`, as 'folder/name': [dependencies].
fuzz_targets = {}
foreach part : ['base', 'wire', 'spec', 'profile', 'symbols', 'dotnet', 'heap', 'dumps',
                'formats', 'views', 'agent', 'collector']
  if fs.exists(part / 'meson.build')
    subdir(part)
  endif
endforeach

foreach name, needs : fuzz_targets
  executable(name.underscorify(), name + '.c', dependencies: needs, link_args: '-fsanitize=fuzzer')
endforeach
