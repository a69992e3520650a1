unit = declare_dependency(dependencies: [dependency('cmocka'), base])

# Each folder adds its tests to `unit_tests`, as 'folder/name': [dependencies].
unit_tests = {}
foreach part : ['base', 'wire', 'spec', 'profile', 'symbols', 'dotnet', 'heap', 'dumps',
                'formats', 'views', 'agent', 'collector']
  if fs.exists(part / 'meson.build')
    subdir(part)
  endif
endforeach

foreach name, needs : unit_tests
  program = executable(name.underscorify(), name + '.c', dependencies: [unit, needs])
  test(name, program, workdir: meson.project_source_root(), timeout: 120)
endforeach
