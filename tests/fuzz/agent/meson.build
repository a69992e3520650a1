fuzz_targets += {'agent/ipc': [agent], 'agent/writer': [dotnet]}
