agent_deps = [dotnet, spec, wire, nanomsg]
agent = declare_dependency(
  link_with: static_library(
    'agent',
    'capture/recorder.c',
    'capture/runner.c',
    'capture/session.c',
    'capture/trace.c',
    'daemon/daemon.c',
    'daemon/enrolment.c',
    'daemon/inventory.c',
    'daemon/link.c',
    'daemon/runs.c',
    'daemon/settings.c',
    'daemon/spool.c',
    'daemon/uploader.c',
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
