"""Records the deeds of tests/apps/Planted.cs, each from before its start until after its end."""

from dotnet import start_app
from product import AGENT
from recorder import until_interrupted


def recording(kind, pid, path, *options):
    return until_interrupted(AGENT, kind, pid, path, *options)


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
