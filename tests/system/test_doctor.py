"""`doctor` names what a host cannot capture, why, and the remedy."""

import csv
import errno
import json
import subprocess
from pathlib import Path

import pytest
from dotnet import start_app
from fleet import unique_service
from product import CLI, environment, fleetprof, skip_without, wait_until
from wraps import NOBODY, PARANOID, as_user, require_root, with_mount, with_strict_paranoia, without

pytestmark = pytest.mark.usefixtures("cold_symbols")


def examine(*wrap, **env):
    command = [*map(str, wrap), CLI, "doctor", "--json"]
    # The leak checker needs ptrace, which a process that changed its uid may not use on itself.
    settings = {**environment(**env), "ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=True)
    return json.loads(done.stdout)["checks"]


def by_name(checks):
    return {row["check"]: row for row in checks}


def test_root_can_capture_everything():
    require_root("root")
    checks = by_name(examine())
    assert {checks[name]["state"] for name in ("cpu", "wall", "symbols")} == {"ok"}
    assert "debuginfod" not in checks["symbols"]["detail"]
    assert "the kernel engine" in fleetprof("doctor").stdout
    rows = list(csv.DictReader(fleetprof("doctor", "--csv").stdout.splitlines()))
    assert by_name(rows)["cpu"]["state"] == "ok"


def test_a_configured_debuginfod_is_mentioned_without_its_address():
    checks = examine(FLEETPROF_DEBUGINFOD_URLS="http://user:secret@127.0.0.1:9")
    assert "debuginfod" in by_name(checks)["symbols"]["detail"]
    assert "secret" not in json.dumps(checks)


def test_no_privilege():
    if Path(PARANOID).read_text() != "2\n":
        skip_without("perf_event_paranoid=2", "set it with sysctl")
    checks = by_name(examine(*as_user()))
    assert checks["processes"]["detail"] == f"only those of uid {NOBODY}"
    assert checks["cpu"]["state"] == "limited"
    assert "perf_event_paranoid=2" in checks["cpu"]["detail"]
    assert "CAP_PERFMON" in checks["cpu"]["fix"]
    assert checks["kernel-symbols"]["state"] == "missing"
    assert all(row["fix"] for row in checks.values() if row["check"] != "process")


def test_cap_perfmon_alone_gives_the_engine_but_no_kernel_names():
    granted = [word.replace("+dac", "+perfmon,+dac") for word in as_user()]
    checks = by_name(examine(*granted))
    assert (checks["cpu"]["state"], checks["wall"]["state"]) == ("ok", "ok")
    assert "--malloc" in checks["native"]["detail"] and checks["native"]["state"] == "limited"
    assert "CAP_SYSLOG" in checks["kernel-symbols"]["fix"]


def test_strict_paranoia(tmp_path):
    checks = by_name(examine(*with_strict_paranoia(tmp_path), *as_user()))
    assert "only the runtime engine" in checks["cpu"]["detail"]
    assert "perf_event_paranoid=3" in checks["cpu"]["detail"]
    assert "sysctl kernel.perf_event_paranoid=2" in checks["cpu"]["fix"]
    assert checks["native"]["state"] == "missing"


@pytest.mark.parametrize(
    ("call", "failure", "check", "state"),
    [
        ("perf_event_open", errno.EPERM, "cpu", "limited"),
        ("perf_event_open", errno.ENOSYS, "cpu", "limited"),
        ("openat2", errno.ENOSYS, "processes", "missing"),
        ("memfd_create", errno.EPERM, "symbols", "missing"),
    ],
)
def test_seccomp(call, failure, check, state):
    row = by_name(examine(*without(call, failure)))[check]
    assert row["state"] == state
    assert "seccomp" in row["detail"] + row["fix"] and call in row["detail"] + row["fix"]


def test_a_container_is_told_how_to_see_the_host():
    unshare = ("unshare", "--pid", "--fork", "--mount-proc")
    require_root("a pid namespace", *unshare)
    assert "hostPID" in by_name(examine(*unshare))["processes"]["fix"]


def test_diagnostics_turned_off():
    with start_app("idle", env={"DOTNET_EnableDiagnostics": 0}) as app:
        (row,) = [row for row in examine() if row.get("pid") == app.pid]
    assert "DOTNET_EnableDiagnostics=0" in row["detail"]
    assert row["fix"].startswith("restart the process")


def test_the_fleet_reports_what_each_agent_found(fleet, tmp_path):
    require_root("root")
    agents = [fleet.add_agent(name) for name in ("web-1", "web-2", "web-3")]
    fleet.add_agent("locked", wrap=without("perf_event_open"))
    agents[2].stop()

    rows = fleet.report("doctor", "{}", token=fleet.new_token("viewer"))["checks"]
    cpu = {row["host"]: row["state"] for row in rows if row["check"] == "cpu"}
    assert cpu == {"web-1": "ok", "web-2": "ok", "locked": "limited"}
    assert [row["detail"] for row in rows if row["host"] == "web-3"] == ["it is offline"]
    assert {row["host"] for row in fleet.report("doctor", "host=locked")["checks"]} == {"locked"}

    app = fleet.add_app("idle")
    fleet.wait_for_processes(app.selector, 3)
    text = fleet.run("doctor", app.selector).stdout
    assert "\nweb-1, web-2\n" in text and "a seccomp filter blocks perf_event_open" in text
    missing = fleet.run("doctor", f"service={unique_service()}", status=1)
    assert "no host or process matches" in missing.stderr


def test_an_agent_checks_again_when_a_setting_changes(fleet, tmp_path):
    setting = tmp_path / "paranoid"
    setting.write_text("2\n")
    wrap = (*with_mount(setting, PARANOID), *without("perf_event_open", errno.EACCES))
    fleet.add_agent("web-1", wrap=wrap)

    def cause():
        return by_name(fleet.report("doctor", "host=web-1")["checks"])["cpu"]["detail"]

    assert "seccomp" in cause()
    setting.write_text("3\n")
    wait_until(lambda: "perf_event_paranoid=3" in cause(), "the new finding")
