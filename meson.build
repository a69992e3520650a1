project(
  'fleetprof',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFLEETPROF_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wvla',
  '-fstack-protector-strong',
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# Every include is spelled from the project's root.
root = include_directories('.')

glib = dependency('glib-2.0', version: '>=2.74', include_type: 'system')
jansson = dependency('jansson')
math = cc.find_library('m')
protobuf = dependency('libprotobuf-c')
threads = dependency('threads')
xxhash = dependency('libxxhash')
zstd = dependency('libzstd')

# `embed.process('page.html')` gives a C file that defines page_html[] and page_html_size.
embed = generator(
  find_program('deploy/embed'),
  output: '@PLAINNAME@.c',
  arguments: ['@INPUT@', '@OUTPUT@'],
)

fs = import('fs')
subdir('proto')
subdir('tests/system')
foreach part : [
  'lib/base', 'lib/wire', 'lib/spec', 'lib/profile', 'lib/symbols', 'lib/dotnet', 'lib/heap',
  'lib/dumps', 'lib/formats', 'lib/views', 'agent', 'collector', 'cli',
]
  if fs.exists(part / 'meson.build')
    subdir(part)
  endif
endforeach

subdir('deploy')
subdir('tests/bench')
if get_option('tests')
  subdir('tests/unit')
endif
if get_option('fuzz')
  subdir('tests/fuzz')
endif
