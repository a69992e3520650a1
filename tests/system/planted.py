"""Records the deeds of tests/apps/Planted.cs, each from before its start until after its end."""

import contextlib
import signal
import subprocess

from dotnet import start_app
from product import AGENT, environment


@contextlib.contextmanager
def recording(kind, pid, path, *options):
    command = [AGENT, "record", kind, f"--pid={pid}", "--duration=5m", "-o", path, *options]
    with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE, text=True) as agent:
        try:
            assert any(f"recording {kind}" in line for line in agent.stderr)
            yield agent
            agent.send_signal(signal.SIGINT)
            said = agent.stderr.read()
            assert agent.wait() == 0, said
        finally:
            agent.kill()


def do_deed(app):
    app.process.stdin.write(b"report\n")
    return app.read_line()


def record_deed(deed, kind, path, *options, **app_options):
    """Gives what the app measured."""
    with (
        start_app(f"planted-{deed}", **app_options) as app,
        recording(kind, app.pid, path, *options),
    ):
        return do_deed(app)
