"""The kernel engine on native processes: their stacks, and how the fleet reaches them."""

import platform
import signal

import pytest
from dotnet import start_app
from fleet import unique_service
from native import build, profile, record_native, start_native
from product import wait_until
from wraps import as_user, require_perf_event, with_strict_paranoia, without


@pytest.fixture(autouse=True)
def kernel_engine():
    require_perf_event()


@pytest.fixture
def busy():
    return build("busy.c", "-fomit-frame-pointer")


@pytest.mark.parametrize(
    "flags",
    [
        "-fno-omit-frame-pointer",
        "-fomit-frame-pointer",
        "-no-pie",
        "-fuse-ld=gold",
        "-fno-asynchronous-unwind-tables",
    ],
)
def test_stacks_pass_through_libc_to_the_threads_root(tmp_path, flags):
    with start_native(build("busy.c", flags), "sort") as app:
        stacks = profile(app, tmp_path)
    path = ("!start_thread", "busy!worker", "busy!sort", "libc.so.6!", "busy!compare", "busy!burn")
    assert stacks.share(*path) > 0.95
    assert stacks.share("[cut stack]") < 0.01


def test_frame_pointers_serve_where_there_are_no_unwinding_rules(tmp_path):
    flags = ("-O0", "-g0", "-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables")
    with start_native(build("busy.c", *flags), "crowd") as app:
        assert profile(app, tmp_path).share("busy!worker", "busy!crowd", "busy!burn") > 0.9


@pytest.mark.parametrize("flags", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_cpp_names_are_demangled(tmp_path, flags):
    with start_native(build("cart.cpp", flags)) as app:
        stacks = profile(app, tmp_path)
    path = ("!start_thread", "cart!shop::Till::operator()", "cart!shop::Cart<long>::total")
    assert stacks.share(*path) > 0.95


def test_a_goroutines_stack_ends_at_its_root(tmp_path):
    with start_native(build("spin.go")) as app:
        stacks = profile(app, tmp_path)
    heaviest = max(stacks.weights, key=stacks.weights.get)
    assert heaviest == ("spin!runtime.goexit.abi0", "spin!main.work", "spin!main.burn")


def test_a_signal_handler_keeps_the_stack_that_it_interrupted(busy, tmp_path):
    with start_native(busy, "signal") as app:
        stacks = profile(app, tmp_path)
    path = ("busy!on_signal", "busy!burn")
    assert stacks.share("busy!worker", "busy!interrupt", *path) == stacks.share(*path) > 0.5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="arm64's vdso has no unwinding rules")
def test_the_vdso_is_unwound(busy, tmp_path):
    with start_native(busy, "clock") as app:
        assert profile(app, tmp_path).share("busy!worker", "busy!read_clock", "vdso") > 0.5


def test_kernel_frames_are_named(busy, tmp_path):
    with start_native(busy, "zeros") as app:
        assert profile(app, tmp_path).share("busy!worker", "busy!read_zeros", "!vfs_read") > 0.8


def test_idle_threads_are_not_shown_as_cpu(busy, tmp_path):
    with start_native(busy, "crowd") as app:
        stacks = profile(app, tmp_path, duration="2s")
    assert stacks.share("busy!crowd", "busy!burn") > 0.9
    quality = stacks.info["quality"]
    assert quality["sampled_cpu_ns"] == pytest.approx(quality["kernel_cpu_ns"], rel=0.1)


def test_a_self_timed_split_is_reported_within_three_points(busy, tmp_path):
    with start_native(busy, "split") as app:
        stacks = profile(app, tmp_path, during=lambda app: app.run_for(8))
        burning = float(app.ask("share"))
    burn, copy = (stacks.share("busy!split", name) for name in ("busy!burn", "busy!copy"))
    assert burn + copy > 0.9  # the rest is reading the clock
    assert burn / (burn + copy) == pytest.approx(burning, abs=0.03)


def test_deep_stacks_reach_their_root_or_are_marked(busy, tmp_path):
    with start_native(busy, "deep") as app:
        stacks = profile(app, tmp_path)
    assert stacks.share("busy!worker", "busy!deep", *["busy!recurse"] * 301, "busy!burn") > 0.95
    with start_native(busy, "bottomless") as app:
        stacks = profile(app, tmp_path)
    assert stacks.share("[cut stack]", "busy!recurse") > 0.9
    assert any("cut" in warning for warning in stacks.warnings)


def test_a_target_that_dies_keeps_its_samples_and_names(busy, tmp_path):
    def kill(app):
        app.run_for(0.5)
        app.process.send_signal(signal.SIGKILL)
        app.process.wait()

    with start_native(busy, "sort") as app:
        stacks = profile(app, tmp_path, during=kill, stop=False)
    assert not stacks.info["complete"]
    assert stacks.share("busy!sort", "busy!burn") > 0.9


def test_libraries_that_share_an_address_are_told_apart_by_time(busy, tmp_path):
    first, second = (build("plugin.c", "-shared", "-fPIC", f"-DHOT=hot_{n}") for n in "ab")

    def swap(app):
        app.run_for(0.3)
        assert app.ask(second) == address
        app.run_for(0.9)

    with start_native(busy, "plugins") as app:
        address = app.ask(first)
        stacks = profile(app, tmp_path, during=swap)
    before, after = (stacks.share("busy!plugins", f"plugin!hot_{n}") for n in "ab")
    assert before + after > 0.95 and 0.1 < before < after


def test_a_process_that_runs_another_program_is_named_from_that(busy, tmp_path):
    def replace(app):
        assert app.ask("go") == "ready"
        app.run_for(0.5)

    with start_native("sh", "-c", 'echo ready; read go; exec "$0" sort', busy) as app:
        assert profile(app, tmp_path, during=replace).share("busy!sort", "busy!burn") > 0.9


def test_an_idle_process_says_that_it_has_no_samples(busy, tmp_path):
    with start_native(busy, "nothing") as app:
        said = record_native(app, tmp_path / "idle.nettrace")
    assert "no samples" in said


def test_a_user_profiles_their_own_process_and_is_told_what_is_missing(busy, tmp_path):
    tmp_path.chmod(0o777)
    with start_native(busy, "sort", wrap=as_user()) as app:
        stacks = profile(app, tmp_path, wrap=as_user())
    assert stacks.share("busy!worker", "busy!sort", "busy!burn") > 0.95
    assert any("kernel" in warning for warning in stacks.warnings)
    with start_native(busy, "sort") as app:
        said = record_native(app, tmp_path / "denied", wrap=as_user(), status=1)
    assert "uid 0" in said


@pytest.mark.parametrize("cause", ["seccomp", "perf_event_paranoid=3"])
def test_without_perf_event_dotnet_falls_back_and_native_is_refused(busy, tmp_path, cause):
    wrap = without("perf_event_open") if cause == "seccomp" else with_strict_paranoia(tmp_path)
    with start_native(busy, "sort") as app:
        said = record_native(app, tmp_path / "refused", wrap=wrap, status=1)
    assert cause in said and "hint:" in said
    with start_app("spin") as app:
        stacks = profile(app, tmp_path, wrap=wrap)
        said = record_native(app, tmp_path / "refused", "--engine=kernel", wrap=wrap, status=1)
    assert stacks.share("Work.Burn") > 0.5
    assert any(cause in warning for warning in stacks.warnings) and cause in said


def test_dotnet_without_diagnostics_is_sampled_and_says_why_it_has_no_names(tmp_path):
    with start_app("spin", env={"DOTNET_EnableDiagnostics": 0}) as app:
        stacks = profile(app, tmp_path)
    assert stacks.share("libcoreclr.so!") > 0.9
    assert any("DOTNET_EnableDiagnostics=0" in warning for warning in stacks.warnings)


def test_the_fleet_samples_dotnet_without_diagnostics_too(fleet):
    app = fleet.add_app("spin", env={"DOTNET_EnableDiagnostics": 0})
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    job = fleet.report("capture", "cpu", app.selector, "--duration", "1s")
    assert any("DOTNET_EnableDiagnostics=0" in warning for warning in job["warnings"])


def test_the_fleet_captures_native_processes_that_are_named(fleet, busy, cleanup):
    service, mixed = unique_service(), unique_service()
    named = {"OTEL_SERVICE_NAME": service}
    app = cleanup.enter_context(start_native(busy, "sort", env=named))
    wrapper = cleanup.enter_context(start_native(busy, "nothing", env={"OTEL_SERVICE_NAME": mixed}))
    managed = fleet.add_app("idle", service=mixed)
    fleet.add_agent("web-1")
    fleet.wait_for_processes(managed.selector)

    def planned(selector):
        job = fleet.report("capture", "cpu", selector, "--dry-run")
        return {target["pid"] for target in job["captures"]}

    assert planned(managed.selector) == {managed.pid}
    assert planned(f'{managed.selector},runtime=""') == {wrapper.pid}
    assert planned(f'service=~"{service}|{mixed}"') == {app.pid, managed.pid}
    assert not planned("host=web-1") & {app.pid, wrapper.pid}
    assert "only native" in fleet.run("capture", "gc", f"service={service}", status=1).stderr

    job = fleet.report("capture", "cpu", f"service={service}", "--duration", "1s")
    assert job["report"]["rows"][0]["name"] == "busy!burn"
    (capture,) = fleet.report("captures", f"service={service}")["captures"]
    assert (capture["labels"]["engine"], capture["labels"]["process"]) == ("kernel", "busy")
    assert fleet.report("top", f"service={service}")["rows"][0]["name"] == "busy!burn"

    options = ("--every", "1h", "--duration", "1s", "--jitter", "0s")
    fleet.run("schedule", "set", "hourly", "cpu", f"service={service}", *options)
    wait_until(lambda: fleet.report("captures", "schedule=hourly")["captures"], "its first run")
    options = ("--continuous", "--duration", "2s", "--budget", "100%")
    fleet.run("schedule", "set", "always", "cpu", f'service=~"{service}|{mixed}"', *options)

    def followed():
        targets = fleet.http("GET", "/api/v1/schedules/always")[1]["targets"]
        return len(targets) > 1 and {target["pid"] for target in targets}

    assert wait_until(followed, "its targets") == {app.pid, managed.pid}
