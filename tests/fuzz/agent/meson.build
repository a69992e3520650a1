fuzz_targets += {'agent/ipc': [agent], 'agent/writer': [dotnet]}
fuzz_targets += {'agent/cues': [agent], 'agent/first_reading': [agent]}
fuzz_targets += {'agent/relay': [agent], 'agent/sample': [agent]}
fuzz_targets += {'agent/lookout': [agent]}
fuzz_targets += {'agent/ring': [dotnet]}
fuzz_targets += {'agent/il': [glib, declare_dependency(sources: il_sources, include_directories: root)]}
fuzz_targets += {'agent/tracer': [agent]}
