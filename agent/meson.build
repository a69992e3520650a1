agent_deps = [dotnet, spec]
agent = declare_dependency(
  link_with: static_library(
    'agent',
    'capture/runner.c',
    'capture/session.c',
    'record.c',
    'target/cpu_times.c',
    'target/identity.c',
    'target/ipc.c',
    'target/process.c',
    'target/procfs.c',
    'target/scanner.c',
    'target/target.c',
    dependencies: agent_deps,
  ),
  dependencies: agent_deps,
)
executable('fleetprof-agent', 'main.c', dependencies: agent, install: true)
