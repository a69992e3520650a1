fuzz_targets += {'agent/ipc': [agent], 'agent/writer': [dotnet]}
fuzz_targets += {'agent/cues': [agent]}
