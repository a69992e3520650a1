# Man pages and completions come from running the programs.
if meson.can_run_host_binaries()
  subdir('reference')
endif

config_directory = get_option('prefix') / get_option('sysconfdir') / 'fleetprof'
foreach daemon : ['agent', 'collector']
  configure_file(
    input: 'systemd/fleetprof-@0@.service.in'.format(daemon),
    output: '@BASENAME@',
    configuration: {
      'BINDIR': get_option('prefix') / get_option('bindir'),
      'CONFIGDIR': config_directory,
    },
    install_dir: 'lib/systemd/system',
  )
endforeach
install_data('systemd/fleetprof.sysusers', rename: 'fleetprof.conf', install_dir: 'lib/sysusers.d')
meson.add_install_script(
  'config/install',
  config_directory,
  files('config/agent.conf', 'config/collector.conf'),
)
