"""Dumps of real processes, into files and through a collector."""

import contextlib
import gzip
import hashlib
import lzma
import random
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from archives import tarred, zipped
from dotnet import every_runtime, start_app
from fake_dumper import core_file
from pausing import analyze, leftovers, markers_in_dump, temporary_directory
from product import fleetprof, report, wait_until
from wraps import as_user, in_container


def record_dump(pid, path, *options, **how):
    return fleetprof("record", "dump", "--pid", pid, "-o", path, *options, **how).stderr


def is_private(path):
    return stat.S_IMODE(path.stat().st_mode) == 0o600


@every_runtime
def test_dotnet_dump_opens_each_type(tmp_path, runtime):
    sizes = {}
    with start_app("held", 4321, runtime=runtime) as app:
        for dump_type in "mini", "triage", "with-heap", "full":
            path = tmp_path / f"{dump_type}.dmp"
            assert "was paused for" in record_dump(app.pid, path, "--dump-type", dump_type)
            assert is_private(path) and leftovers(app) == [] and app.responds()
            if dump_type in ("mini", "triage"):
                assert any("Program.Main" in row for row in analyze(path, "clrstack"))
            else:
                assert markers_in_dump(path) == [4321]
            sizes[dump_type] = path.stat().st_size
            path.unlink()
    assert max(sizes["mini"], sizes["triage"]) < sizes["with-heap"] < sizes["full"]


def test_a_name_in_zst_compresses_and_says_what_it_holds(tmp_path):
    path = tmp_path / "app.dmp.zst"
    with start_app("idle") as app:
        record_dump(app.pid, path, "--dump-type", "mini", "--label", "why=hang")
    info = report("info", path)
    assert (info["kind"], info["complete"], info["labels"]["why"]) == ("dump", True, "hang")
    assert info["settings"] == {"dump-type": "mini"}
    assert info["quality"]["pause_ms"] > 0
    core = subprocess.check_output(["zstd", "-dc", path])
    assert core.startswith(b"\x7fELF") and path.stat().st_size < len(core) / 2

    whole = path.read_bytes()
    path.write_bytes(whole[:1000] + whole[5000:])
    assert "a part is missing before offset" in fleetprof("info", path, status=1).stderr
    path.write_bytes(whole[:5000])
    assert "cut off" in fleetprof("info", path, status=1).stderr


def test_a_stored_dump_is_for_admins_audited_and_short_lived(timed_fleet, clock, tmp_path):
    fleet = timed_fleet
    agent = fleet.add_agent("web-1")
    app = fleet.add_app("held", 777)
    fleet.wait_for_processes(app.selector)
    lesser = fleet.new_token("ci", "--allow-capture", app.selector)
    refusal = fleet.run("capture", "dump", app.selector, token=lesser, status=1).stderr
    assert "only an admin may take a dump" in refusal

    (target,) = fleet.report("capture", "dump", app.selector, "--ttl", "forever")["captures"]
    assert target["state"] == "done" and target["pause_ms"] > 0
    assert leftovers(app) == []
    (capture,) = fleet.report("captures", "kind=dump")["captures"]
    assert capture["sensitive"]

    packed, core = tmp_path / "packed", tmp_path / "core"
    fleet.run("get", target["id"], "-o", packed, token=lesser, status=1)
    fleet.run("link", target["id"], token=lesser, status=1)
    assert "--unpack" in fleet.run("get", target["id"], "-o", packed).stderr
    assert hashlib.sha256(packed.read_bytes()).hexdigest() == capture["sha256"]
    fleet.run("get", target["id"], "--unpack", "-o", core)
    assert is_private(packed) and is_private(core)
    assert capture["bytes"] < core.stat().st_size / 3
    assert markers_in_dump(core) == [777]
    core.unlink()

    entries = next(rows for rows in fleet.report("audit").values() if isinstance(rows, list))
    details = [(entry["action"], entry["details"]) for entry in entries]
    assert details.count(("download", {"sensitive": True})) == 2
    assert ("capture", {"kind": "dump", "selector": app.selector, "targets": 1}) in details

    (disguised,) = fleet.report("import", packed, "--kind", "cpu")["captures"]
    assert disguised["kind"] == "dump"
    core.write_bytes(core_file(b"secrets"))
    (unreadable,) = fleet.report("import", core, status=1)["captures"]
    assert unreadable["sensitive"]
    core.write_bytes(packed.read_bytes()[:300_000])
    (cut_off,) = fleet.report("import", core, status=1)["captures"]
    assert cut_off["sensitive"]
    assert list(agent.spool.iterdir()) == []
    clock.advance(hours=25)
    assert "expired" in fleet.run("get", target["id"], "-o", core, status=1).stderr
    fleet.run("retention", "run")
    assert fleet.stored_files() == []


def test_a_core_gets_the_ceiling_however_it_is_packed_and_uploaded(timed_fleet, clock):
    fleet = timed_fleet
    noise = random.Random(6).randbytes(400_000)
    core = core_file(noise)
    cores = {
        "plain": core,
        "gzip": gzip.compress(core),
        "cut-gzip": gzip.compress(core)[:200_000],
        "xz": lzma.compress(core),
        "zip": zipped({"core": core}),
        "cut-zip": zipped({"core": core})[:200_000],
        "tar": gzip.compress(tarred(b"a log", core)),
        "nested": tarred(b"a log", gzip.compress(core)),
        "windows": b"MDMP\x93\xa7" + noise,
    }
    others = {"noise": gzip.compress(noise), "logs": tarred(b"a log", b"", b"another")}
    kept = []
    for number, (name, content) in enumerate((cores | others).items()):
        upload = f"/api/v1/uploads/{number:020x}"
        opening = {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        fleet.http("PUT", upload, opening | {"kind": "cpu", "ttl": "30d", "file_name": name})
        fleet.http("PUT", f"{upload}/parts/0", content)
        assert fleet.http("POST", f"{upload}/completion")[0] == 200
        kept += [f"{number:020x}"] * (name in others)

    def states():
        return {row["state"] for row in fleet.report("captures")["captures"]}

    wait_until(lambda: states() == {"failed"}, "ingest")
    dumps = fleet.report("captures", "kind=dump")["captures"]
    assert {row["file_name"] for row in dumps if row["sensitive"]} == set(cores)
    clock.advance(hours=25)
    fleet.run("retention", "run")
    assert sorted(fleet.stored_files()) == kept


@pytest.mark.parametrize("place", [as_user, in_container])
def test_a_dump_of_another_user_or_a_container_is_valid(tmp_path, place):
    path = tmp_path / "app.dmp"
    with start_app("held", 55, wrap=place()) as app:
        record_dump(app.pid, path)
        assert markers_in_dump(path) == [55]
        assert leftovers(app) == []
        path.unlink()


def test_a_directory_that_the_process_cannot_write_is_a_clear_failure(tmp_path):
    with start_app("idle", wrap=as_user()) as app:
        closed = temporary_directory(app) / "closed"
        closed.mkdir(mode=0o755)
        inside = str(closed).removeprefix(f"/proc/{app.pid}/root")
        said = record_dump(app.pid, tmp_path / "app.dmp", "--dump-directory", inside, status=1)
        assert f"cannot write a dump in {inside}" in said and "Permission denied" in said
        assert list(closed.iterdir()) == list(tmp_path.iterdir()) == []


def test_a_directory_with_odd_characters_is_taken_as_it_is(tmp_path):
    odd = tmp_path / "100%p é"
    odd.mkdir()
    with start_app("idle") as app:
        record_dump(app.pid, tmp_path / "app.dmp", "--dump-type=mini", "--dump-directory", odd)
    assert list(odd.iterdir()) == []


def test_a_link_in_a_container_does_not_lead_to_the_host(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    before = outside.stat().st_mtime_ns
    with start_app("idle", wrap=in_container()) as app:
        (temporary_directory(app) / "dumps").symlink_to(outside)
        said = record_dump(app.pid, tmp_path / "app.dmp", "--dump-directory=/tmp/dumps", status=1)
    assert "placing the dump" in said
    assert outside.stat().st_mtime_ns == before


@contextlib.contextmanager
def fake_dumper(*words):
    command = [sys.executable, Path(__file__).with_name("fake_dumper.py"), *words]
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as scratch,
        subprocess.Popen(
            command, env={"TMPDIR": scratch}, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process,
    ):
        assert process.stdout.readline() == b"ready\n"
        yield process


@pytest.mark.parametrize(
    ("how", "cause"), [("nothing", "empty"), ("cut", "cut off after 600 bytes"), ("link", "empty")]
)
def test_success_without_a_dump_is_a_failure(tmp_path, how, cause):
    other = tmp_path / "other"
    other.write_bytes(core_file(b"not this process's memory"))
    with fake_dumper(how, other) as process:
        said = record_dump(process.pid, tmp_path / "app.dmp", status=1)
        assert f"left no valid one: it is {cause}" in said
        assert leftovers(process) == []
    assert list(tmp_path.iterdir()) == [other]
    assert other.read_bytes() == core_file(b"not this process's memory")
