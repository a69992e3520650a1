"""What Microsoft's tools and libraries read in a trace."""

import json
import subprocess

from dotnet import build_project, dotnet_root, dotnet_trace, sdk_environment
from product import ROOT
from recorder import BUSY_METHOD


def run_tool(*command):
    done = subprocess.run(command, env=sdk_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def ask_traceevent(name, *words):
    """The JSON of a program in tests/apps that reads with TraceEvent."""
    assembly = build_project(ROOT / "tests/apps" / name.lower()) / f"{name}.dll"
    return json.loads(run_tool(dotnet_root() / "dotnet", assembly, *words))


def agent_events(path):
    """The agent's own events, in a trace that must have no losses and be in order."""
    seen = ask_traceevent("TraceOrder", path)
    assert (seen["lost"], seen["backwards"]) == (0, 0)
    return seen["agent"]


def check_microsoft_reads(path):
    assert BUSY_METHOD in run_tool(dotnet_trace(), "report", path, "topN", "--number", "20")
    events = agent_events(path)
    assert json.loads(events["CaptureStart"]["Json"])["kind"] == "cpu"
    assert events["ThreadCpu"]["CpuNs"] > 0
    assert "complete" in json.loads(events["CaptureEnd"]["Json"])
