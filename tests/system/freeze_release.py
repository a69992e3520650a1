#!/usr/bin/python3
"""Writes tests/fixtures/releases/VERSION from the built programs, for test_compatibility.py.

It needs root: the agent and the test apps run in namespaces, so that nothing of this machine is
recorded. The tokens and keys in the fixture belong to a deployment that ends with this script.
"""

import contextlib
import io
import json
import re
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

from clock import Clock
from dotnet import CACHE, STEADY, App, app_output, runtime_root
from fleet import Fleet, run_database
from product import ROOT, fleetprof, wait_until
from releases import RELEASES, Restored, broken_promises, replay
from wraps import namespaces

EVER = "2020-01-01T00:00:00Z..2100-01-01T00:00:00Z"

# Words for people, and what depends on the moment of asking.
UNPROMISED = {"warnings", "detail", "hint", "reason", "why", "artefact_why", "description"}
UNPROMISED |= {"targets_behind", "captures_under_way"}


def start_apps(stack, wrap, scenarios):
    """Test apps whose paths are the same on any machine."""
    root, version = runtime_root(10)
    lay_out = """hostname web-1 && mount -t tmpfs none /srv &&
        mkdir /srv/dotnet /srv/app /srv/tmp &&
        mount --bind "$0" /srv/dotnet && mount --bind "$1" /srv/app"""
    subprocess.run([*wrap, "sh", "-c", lay_out, root, app_output()], check=True)
    for service, scenario in scenarios.items():
        env = {"PATH": "/usr/bin:/bin", "TMPDIR": "/srv/tmp", "OTEL_SERVICE_NAME": service}
        env |= {name: str(value) for name, value in STEADY.items()}
        command = [*wrap, "/srv/dotnet/dotnet", "/srv/app/TestApp.dll", scenario]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        yield App(stack.enter_context(subprocess.Popen(command, env=env, **pipes)), version)


def wait_for_capture(fleet, selector):
    def stored():
        return [row for row in fleet.report("captures", selector)["captures"] if row["format"]]

    return wait_until(stored, f"a capture of {selector}")[-1]["id"]


def start_stretch(fleet, kind, selector, *options):
    job = fleet.run("capture", kind, selector, "--manual", *options).stdout.strip()
    fleet.run("job", "start", job)
    return job


def fill(fleet, stack):
    """Uses most of what a deployment can store. Gives the ids that the calls need."""
    forever = ("--artefacts=forever", "--profiles=forever")
    fleet.run("retention", "set", "default", *forever)
    fleet.run("retention", "set", "heaps", "kind=heap", *forever)

    wrap, _ = stack.enter_context(namespaces("pid", "mount", "uts", "cgroup"))
    scenarios = {"frozen-orders": "orders", "frozen-churn": "planted-churn", "frozen-leak": "leak"}
    orders, churn, leak = (f"service={service}" for service in scenarios)
    _, churning, _, _ = start_apps(stack, wrap, {**scenarios, "frozen-counted": "orders"})
    options = ("--label=zone=a", "--allow-kinds=default,calls")
    agent = fleet.add_agent("web-1", *options, wrap=wrap, data=fleet.directory / "agent")
    fleet.wait_for_processes("service=~frozen-.*", 4)

    def capture(*words):
        return fleet.report("capture", *words)["captures"][0]["id"]

    ids = {
        engine: capture("cpu", orders, "--duration=2s", f"--engine={engine}")
        for engine in ("kernel", "runtime")
    }
    ids["heap"] = capture("heap", leak)
    ids["calls"] = capture("calls", "service=frozen-counted", "--methods=Orders.", "--duration=2s")
    ids["gc_job"] = start_stretch(fleet, "gc", churn, "--provider=clr:Exception:4", "--interval=1s")
    churning.report()
    fleet.run("job", "snapshot", ids["gc_job"])
    fleet.run("job", "stop", ids["gc_job"])

    fleet.run("schedule", "set", "always", "cpu", orders, "--continuous", "--duration=2s")
    ids["continuous"] = wait_for_capture(fleet, "schedule=always")
    fleet.run("schedule", "pause", "always")
    fleet.run("trigger", "set", "large", "cpu", orders, "--when=rss>1M", "--after=1s")
    wait_for_capture(fleet, "trigger=large")
    fleet.run("preset", "set", "fine", "cpu", "--rate=499", "--duration=30s")
    nightly = ("--cron=0 3 1 1 *", "--timezone=Europe/Berlin", "--watch=previous-version")
    fleet.run("schedule", "set", "nightly", "fine", orders, *nightly)
    fleet.run("schedule", "pause", "nightly")

    for version, price in (("1", 1000), ("2", 2000)):
        for host in range(3):
            stacks = f"main;parse {4000 + host}\nmain;price {price + 9 * host}\nmain;größe 500\n"
            labels = {"service": "frozen-import", "version": version, "host": f"h{host}"}
            ids["import"] = fleet.import_stacks(stacks, **labels)
    fleet.run("baseline", "set", "good", "service=frozen-import,version=1")
    fleet.run("note", ids["import"], "kept for the ticket")
    fleet.run("pin", ids["import"])
    fleet.run("symbols", "upload", app_output(), "--ttl=forever")

    # Its first snapshot keeps the job, which would go after 30 days without a capture.
    ids["cut_job"] = start_stretch(fleet, "cpu", orders)
    fleet.run("job", "snapshot", ids["cut_job"])
    fleet.run("job", "start", ids["cut_job"])
    wait_until(
        lambda: any(
            t["id"] is None and t["elapsed_ms"] > 1500 for t in fleet.targets(ids["cut_job"])
        ),
        "the recording",
    )
    tokens = {"admin": fleet.token, "viewer": fleet.new_token("viewer")}
    tokens["revoked"] = fleet.report("token", "create", "gone", "--role=ci")["token"]
    fleet.run("token", "revoke", "gone")
    (fleet.directory / "tokens.json").write_text(json.dumps(tokens))
    fleet.collector.stop()
    agent.stop()
    (spooled,) = agent.spool.glob("*.nettrace")
    return {**ids, "spooled": spooled.stem}


def script_for(ids):
    newer, orders = f"service=frozen-import,version=2@{EVER}", "service=frozen-orders"
    commands = [
        "captures --limit 0",
        "captures --contains Orders.Price --limit 2",
        "labels service",
        *(f"top capture:{ids[name]} --limit 5" for name in ("kernel", "runtime", "continuous")),
        f"top capture:{ids['runtime']} --raw --limit 5",
        f"top capture:{ids['kernel']} --by thread --just-my-code",
        f"top trigger=large@{EVER} --limit 3",
        f"tree {newer}",
        f"top capture:{ids['calls']}",
        f"source capture:{ids['kernel']} --focus Orders.Serve",
        f"callers capture:{ids['kernel']} --focus Work.Burn",
        f"info capture:{ids['runtime']}",
        f"trend {newer} --focus price --step 7d",
        *(f"{view} job:{ids['gc_job']} --limit 3" for view in ("gc", "exceptions", "counters")),
        f"events job:{ids['gc_job']} --name GC/Start --limit 2",
        f"heap capture:{ids['heap']} --limit 5",
        f"heap capture:{ids['heap']} --instances --limit 2",
        f"roots capture:{ids['heap']} --type TestApp.Subscriber",
        f"job show {ids['gc_job']}",
        "baseline list",
        "symbols list",
        "schedule list",
        f"retention explain {ids['import']}",
    ]
    stored = [{"call": f"fleetprof {words} --json", "status": 0} for words in commands]
    stored += [
        {"call": f"fleetprof diff baseline:good {newer} --gate --json", "status": 3},
        {"call": f"fleetprof top {newer} --csv", "status": 0},
        {"call": f"fleetprof export {newer} --format folded -o -", "status": 0},
        *({"call": f"fleetprof get {ids[name]} -o -", "status": 0} for name in ("kernel", "heap")),
        {"call": f"fleetprof get {ids['kernel']} -o -", "as": "viewer", "status": 1},
        {"call": "fleetprof top", "status": 2},
        {"call": "GET /api/v1/config"},
        {"call": "GET /api/v1/presets/fine"},
        {"call": "GET /api/v1/identity", "as": "viewer"},
        {"call": "GET /api/v1/identity", "as": "revoked"},
        {"call": "GET /api/v1/captures?selector=kind%3Dheap", "as": "viewer"},
        {"call": f"GET /api/v1/captures/{ids['runtime']}/artefact"},
        {"call": f"GET /api/v1/captures/{'0' * 20}"},
        {"call": "GET /api/v1/views/top?source=baseline:good", "as": "viewer"},
        {"call": f"PUT /api/v1/captures/{ids['kernel']}/note", "body": {"text": "later"}},
        {"call": f"DELETE /api/v1/captures/{ids['import']}"},
        {"call": f"DELETE /api/v1/captures/{ids['import']}?dry-run=true"},
    ]
    after_spool = [
        {"call": f"fleetprof top capture:{ids['spooled']} --just-my-code --json", "status": 0},
        {"call": f"fleetprof get {ids['spooled']} -o -", "status": 0},
        {"call": f"fleetprof labels kind {orders} --json", "status": 0},
    ]
    return {"stored": stored, "after_spool": after_spool}


def promised(value):
    if isinstance(value, dict):
        return {name: promised(item) for name, item in value.items() if name not in UNPROMISED}
    return [promised(item) for item in value] if isinstance(value, list) else value


def pack(fleet, archive_path):
    dump = [fleet.database.programs / "pg_dump", "--no-owner", "--no-privileges", fleet.dsn]
    sql = subprocess.check_output(dump, text=True)
    sql = re.sub(r"^\\(un)?restrict .*\n", "", sql, flags=re.M)  # an older psql lacks these
    (fleet.directory / "database.sql").write_text(sql)

    host = socket.gethostname()  # a short one turns up by chance, and is looked for as a label
    private = [str(ROOT), str(CACHE), str(fleet.directory), host if len(host) > 5 else f'"{host}"']
    with tarfile.open(archive_path, "w:xz") as archive:
        for path in sorted(fleet.directory.rglob("*")):
            if path.suffix == ".log":
                continue
            content = b"" if path.is_dir() else path.read_bytes()
            for text in private:
                for encoding in ("utf-8", "utf-16-le"):
                    assert text.encode(encoding) not in content, f"{path} holds {text}"
            entry = tarfile.TarInfo(str(path.relative_to(fleet.directory)))
            entry.size, entry.mode = len(content), path.stat().st_mode & 0o777
            entry.type = tarfile.DIRTYPE if path.is_dir() else tarfile.REGTYPE
            archive.addfile(entry, io.BytesIO(content))


@contextlib.contextmanager
def workplace():
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        yield Path(directory), stack


def main(database):
    release = RELEASES / fleetprof("--version").stdout.split()[1]
    release.mkdir(parents=True)  # a release is frozen once
    with workplace() as (directory, stack):
        fleet = Fleet(database, directory, stack)
        script = script_for(fill(fleet, stack))
        pack(fleet, release / "stored.tar.xz")
    with workplace() as place:
        for call, status, said in replay(Restored(release, database, *place), script):
            call.update(status=status, answer=promised(said))

    sections = (
        f'"{name}": [\n' + ",\n".join(json.dumps(call) for call in calls) + "\n]"
        for name, calls in script.items()
    )
    (release / "calls.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")

    with workplace() as (directory, stack):
        clock = Clock(directory / "clock")
        clock.advance(days=20 * 365)
        fleet = Restored(release, database, directory, stack, clock.env)
        fleet.run("retention", "run")
        broken = broken_promises(fleet, script)
        assert not broken, "in 20 years:\n" + "\n".join(broken)
    print(f"wrote {release.relative_to(ROOT)}")


if __name__ == "__main__":
    with run_database() as running:
        main(running)
