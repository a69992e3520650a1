programs = [cli, agent_program, collector]
generate = find_program('generate')
generator_parts = files(
  'complete.bash',
  'complete.zsh',
  'completions.py',
  'pages.py',
  'renderings.py',
  'tables.py',
)

# Each program's bash file keeps its suffix, which bash-completion also looks for.
outputs = []
places = []
foreach name, section : {'fleetprof': '1', 'fleetprof-agent': '8', 'fleetprof-collector': '8'}
  outputs += [name + '.' + section, name + '.bash', '_' + name]
  places += [
    get_option('mandir') / 'man' + section,
    get_option('datadir') / 'bash-completion/completions',
    get_option('datadir') / 'zsh/site-functions',
  ]
endforeach

custom_target(
  'reference',
  output: outputs,
  command: [generate, programs, '@OUTPUT@'],
  depend_files: generator_parts,
  install: true,
  install_dir: places,
)

run_target(
  'update-reference',
  command: [generate, programs, meson.project_source_root() / 'docs/reference.md'],
)
