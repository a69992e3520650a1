"""The sample service of deploy/sample."""

import contextlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from dotnet import build_project, socket_directory, web_host
from product import ROOT, started

SAMPLE = ROOT / "deploy/sample"


def build_sample():
    """So that it runs on every runtime."""
    framework = "<TargetFramework>net8.0</TargetFramework><RollForward>LatestMajor</RollForward>"
    with tempfile.TemporaryDirectory() as scratch:
        project = shutil.copytree(SAMPLE, Path(scratch, "sample")) / "Orders.csproj"
        project.write_text(re.sub("<TargetFramework>.*", framework, project.read_text()))
        return build_project(project.parent) / "Orders.dll"


@contextlib.contextmanager
def start_sample(runtime):
    """Gives its pid and its URL."""
    command = [web_host(runtime), build_sample()]
    with (
        socket_directory() as sockets,
        started(*command, env={"TMPDIR": sockets}, stdout=subprocess.PIPE) as service,
    ):
        yield service.pid, service.stdout.readline().strip()
