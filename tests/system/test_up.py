"""`fleetprof up`, a second host joining it, and the quickstart."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from dotnet import dotnet_root
from fleet import Daemon
from procfs import is_running
from product import AGENT, CLI, ROOT, environment, fleetprof, report, wait_until
from wraps import NOBODY, as_user, namespaces, require_root, without


def start_up(cleanup, data, listen="127.0.0.1:0", **options):
    command = [CLI, "up", "--data", data, "--listen", listen]
    up = Daemon(command, data.parent / "up.log", "fleetprof is up", **options)
    cleanup.callback(up.stop)
    return up.start()


def read_env(data):
    return dict(re.findall(r"export (\w+)=(\S+)\n", (data / "env").read_text()))


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def test_up_keeps_its_data_and_tokens_and_dies_whole(cleanup, tmp_path):
    data = tmp_path / ("a long name with spaces " * 5)
    home = {"XDG_DATA_HOME": tmp_path / "home"}
    up = start_up(cleanup, data, env=home)
    first = read_env(data)
    assert (data / "env").stat().st_mode & 0o777 == 0o600
    assert [host["state"] for host in report("hosts", env=home)["hosts"]] == ["online"]
    fleetprof("import", "-", input="main;work 3\n", env=first)
    assert "in use" in fleetprof("up", "--data", data, status=1).stderr
    taken = ("--data", tmp_path / "other", "--listen", first["FLEETPROF_URL"].split("//")[1])
    assert "Address already in use" in fleetprof("up", *taken, status=1).stderr

    for how in (signal.SIGKILL, signal.SIGINT):
        family = descendants(up.pid)
        assert len(family) >= 3
        os.kill(up.pid, how)
        assert up.wait() == (-how if how == signal.SIGKILL else 0)
        wait_until(lambda family=family: not any(map(is_running, family)), "every part to end")
        up.start()
        assert read_env(data)["FLEETPROF_TOKEN"] == first["FLEETPROF_TOKEN"]
        assert report("top", "{}", env=home)["total"] == 3


def test_up_outlives_its_revoked_agent_and_says_where_commands_go(cleanup, tmp_path):
    data = tmp_path / "data"
    up = start_up(
        cleanup, data, env={"FLEETPROF_URL": "http://127.0.0.1:1", "FLEETPROF_TOKEN": "x"}
    )
    up.wait_for_log("commands go to http://127.0.0.1:1, not here")
    fleetprof(
        "hosts",
        "revoke",
        report("hosts", env=read_env(data))["hosts"][0]["name"],
        env=read_env(data),
    )
    up.wait_for_log("without a local agent")
    up.stop()
    up.start()
    assert report("hosts", env=read_env(data))["hosts"][0]["state"] == "online"


def test_the_database_ends_with_a_killed_collector(cleanup, tmp_path):
    up = start_up(cleanup, tmp_path / "data")
    family = descendants(up.pid)
    os.kill(next(p for p in family if b"--private" in Path(f"/proc/{p}/cmdline").read_bytes()), 9)
    assert up.wait() == 1
    assert "the collector ended with signal 9" in up.log()
    wait_until(lambda: not any(map(is_running, family)), "every part to end")


def test_up_works_for_an_ordinary_user(cleanup, tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    if os.geteuid() == 0:
        os.chown(data, NOBODY, NOBODY)
    start_up(cleanup, data, wrap=as_user() if os.geteuid() == 0 else ())
    assert (data / "postgres/data").stat().st_uid == data.stat().st_uid
    fleetprof("import", "-", input="main;work 3\n", env=read_env(data))
    assert report("top", "{}", env=read_env(data))["total"] == 3


def test_a_second_host_joins_over_tls_with_one_pasted_command(cleanup, tmp_path):
    here, here_pid = cleanup.enter_context(namespaces("net"))
    there, there_pid = cleanup.enter_context(namespaces("net", "uts"))
    cable = f"ip link add wire netns {here_pid} type veth peer name wire netns {there_pid}"
    subprocess.run([*cable.split()], check=True)
    for inside, number in ((here, 1), (there, 2)):
        script = (
            f"ip address add 10.77.0.{number}/24 dev wire; ip link set wire up; ip link set lo up"
        )
        subprocess.run([*inside, "sh", "-ec", script], check=True)
    subprocess.run([*there, "hostname", "second"], check=True)

    def run(inside, *words, **env):
        return subprocess.run(
            [*inside, *words], env=environment(**env), capture_output=True, text=True
        )

    start_up(cleanup, tmp_path / "data", "0.0.0.0:7470", wrap=here)
    admin = read_env(tmp_path / "data")
    created = run(here, CLI, "token", "create", "hosts", "--role", "agent", **admin)
    pasted = re.search(r"FLEETPROF_JOIN_TOKEN=.*", created.stderr)[0]
    assert "--url https://10.77.0.1:7470" in pasted
    pasted = pasted.replace("/var/lib/fleetprof-agent", str(tmp_path / "second"))
    path = {"PATH": f"{AGENT.parent}:{os.environ['PATH']}"}
    agent = Daemon(["sh", "-c", f"exec env {pasted}"], tmp_path / "log", "connected", path, there)
    cleanup.callback(agent.stop)
    agent.start()
    remote = admin | {"FLEETPROF_URL": "https://10.77.0.1:7470"}
    assert "second,online" in run(there, CLI, "hosts", "--csv", **remote).stdout

    stranger = remote | {"FLEETPROF_TOKEN": admin["FLEETPROF_TOKEN"][:-32] + "0" * 32}
    assert "not issued by the collector" in run(there, CLI, "hosts", **stranger).stderr
    unpinned = remote | {"FLEETPROF_TOKEN": admin["FLEETPROF_TOKEN"].partition(".")[0]}
    assert "cannot trust" in run(there, CLI, "hosts", **unpinned).stderr
    plain = remote | {"FLEETPROF_URL": "http://10.77.0.1:7470"}
    assert "unencrypted" in run(there, CLI, "hosts", **plain).stderr


@pytest.mark.parametrize("sample", ["dotnet", "native", "recorded"])
def test_quickstart_prints_the_samples_hot_method(tmp_path, sample):
    wrap = []
    with_dotnet = sample == "dotnet"
    if with_dotnet:
        dotnet_root()
    else:
        require_root("a mount namespace", "unshare", "--mount")
        tools = filter(None, map(shutil.which, ("dotnet", "micromamba")))
        hide = "".join(f"mount --bind /dev/null '{tool}'; " for tool in tools)
        hide += "mkdir -p build/tools; mount -t tmpfs none build/tools; "
        wrap = ["unshare", "--mount", "sh", "-ec", hide + 'exec "$@"', "sh"]
    if sample == "recorded":
        wrap += without("perf_event_open")
    command = [*wrap, ROOT / "deploy/quickstart", "--once", "--data", tmp_path / "data"]
    done = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    hot = "orders!best_discount" if sample == "native" else "Orders.Shop.BestDiscount"
    assert hot in done.stdout
    assert ("Importing a trace" in done.stderr) == (sample == "recorded")
    assert ("There is no .NET SDK" in done.stderr) != with_dotnet
    assert not (tmp_path / "data/postgres/data/postmaster.pid").exists()
    holds_a_sign_in_link = ROOT / "build/sample/up.json"
    assert holds_a_sign_in_link.stat().st_mode & 0o077 == 0
