foreach name : ['code', 'cpu_times', 'governor', 'headroom', 'identity', 'ipc', 'process']
  unit_tests += {'agent' / name: [agent]}
endforeach
unit_tests += {'agent/images': [agent]}
unit_tests += {'agent/triggered': [agent]}
unit_tests += {'agent/exit_status': [agent], 'agent/log_files': [agent], 'agent/watchers': [agent]}
unit_tests += {'agent/pace': [agent]}
