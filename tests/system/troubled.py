"""The sites in tests/apps/troubled and ailing, and recorders that wait for their troubles."""

import contextlib
import queue
import subprocess
import threading
import time

from dotnet import STEADY, App, build_project, run_app, web_host
from procfs import figure
from product import AGENT, ROOT, report, started, wait_until


class Site(App):
    def do(self, *commands):
        """Returns once the site has done them all."""
        self.process.stdin.write("".join(f"{command}\n" for command in commands).encode())
        for command in commands:
            assert self.read_line() == command

    def end(self, command):
        self.process.stdin.write(f"{command}\n".encode())
        self.process.wait(60)


def run_site(command, **env):
    return run_app(command, env=STEADY | env, kind=Site)


def troubled_site(runtime=10, **env):
    assembly = build_project(ROOT / "tests/apps/troubled") / "Troubled.dll"
    return run_site([web_host(runtime), assembly], **env)


def ailing_command():
    return [web_host(10), build_project(ROOT / "tests/apps/ailing") / "Orders.dll"]


def ailing_site(service):
    return run_site(ailing_command(), OTEL_SERVICE_NAME=service)


class Waiting:
    """A `record` with conditions."""

    def __init__(self, process, path):
        self.process = process
        self.path = path
        self.said = []
        self.lines = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        for line in self.process.stderr:
            self.lines.put(line)
        self.lines.put(None)

    def hear(self, part):
        """Gives the first line that holds `part`, once there is one."""
        while not (found := [line for line in self.said if part in line]):
            line = self.lines.get(timeout=60)
            assert line, f"it ended without saying {part!r}: {''.join(self.said)}"
            self.said.append(line)
        return found[0]

    def has_said(self, part):
        with contextlib.suppress(queue.Empty):
            while line := self.lines.get_nowait():
                self.said.append(line)
            self.lines.put(None)
        return any(part in line for line in self.said)

    def finish(self, status=0):
        """Waits for the end, and gives all that it said."""
        self.said += iter(lambda: self.lines.get(timeout=60), None)
        assert self.process.wait() == status, "".join(self.said)
        return "".join(self.said)

    def trigger(self):
        """Waits for the end, and gives what fired it."""
        self.finish()
        return report("info", self.path)["trigger"]


@contextlib.contextmanager
def waiting(path, pid, conditions, *words, kind="gc", option="start-on"):
    """Starts a recorder, which is not armed yet."""
    command = [AGENT, "record", kind, f"--pid={pid}", "-o", path, *words]
    command += [f"--{option}={condition}" for condition in conditions]
    if not any(str(word).startswith("--after") for word in words):
        command.append("--after=0s" if option == "stop-on" else "--after=100ms")
    with started(*command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        yield Waiting(process, path)


@contextlib.contextmanager
def armed(*arguments, **options):
    with waiting(*arguments, **options) as recorder:
        recorder.hear("armed")
        yield recorder


def await_looks(thread, count):
    """That thread of a recorder looks for other tools in its first round after each second."""

    def rounds():
        return figure(f"/proc/{thread}/task/{thread}/status", "voluntary_ctxt_switches")

    for _ in range(count):
        time.sleep(1.1)
        enough = rounds() + 5
        wait_until(lambda enough=enough: rounds() > enough, "some rounds")
