"""Where the names of native code come from, and what happens when there are none."""

import contextlib
import os
import random
import shutil
import subprocess
import threading

import pytest
from loopback import QuietHandler, serving
from native import SOURCES, build, build_id, profile, split_debug, start_native
from product import wait_until
from wraps import as_user, require_perf_event, with_mount

NO_FRAME_POINTERS = "-fomit-frame-pointer"


@pytest.fixture(autouse=True)
def kernel_engine(cold_symbols):
    require_perf_event()


@pytest.fixture
def built():
    return build("busy.c", NO_FRAME_POINTERS)


def is_named(stacks):
    return stacks.share("busy!worker", "busy!sort", "busy!compare", "busy!burn") > 0.9


def is_unnamed(stacks):
    """Frames keep their module and reach the root, and borrow no other function's name."""
    assert "busy!burn" not in stacks.frames() and "busy!other" not in stacks.frames()
    assert any("name" in warning for warning in stacks.warnings)
    return stacks.share("!start_thread", "busy!", "busy!") > 0.9


def test_a_stripped_program_is_unwound_but_unnamed(built, tmp_path):
    split_debug(built, tmp_path / "busy", tmp_path / "elsewhere/busy.debug")
    with start_native(tmp_path / "busy", "sort") as app:
        assert is_unnamed(profile(app, tmp_path))


@pytest.mark.parametrize("place", [".", ".debug"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_debug_link_is_followed(tmp_path, place, identity):
    built = build("busy.c", NO_FRAME_POINTERS, f"-Wl,--build-id={identity}")
    split_debug(built, tmp_path / "busy", tmp_path / place / "busy.debug", link=True)
    with start_native(tmp_path / "busy", "sort") as app:
        assert is_named(profile(app, tmp_path))


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_ignored(tmp_path, identity):
    flags = (NO_FRAME_POINTERS, f"-Wl,--build-id={identity}")
    split_debug(build("busy.c", *flags), tmp_path / "busy", tmp_path / "busy.debug", link=True)
    other = build("busy.c", *flags, "-Dburn=other", "-O1")
    split_debug(other, tmp_path / "unused", tmp_path / "busy.debug")
    with start_native(tmp_path / "busy", "sort") as app:
        assert is_unnamed(profile(app, tmp_path))


@pytest.mark.parametrize("root", ["target", "agent"])
def test_a_debug_file_is_found_by_build_id_in_either_root(built, tmp_path, root):
    identity = build_id(built)
    debug = tmp_path / f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    split_debug(built, tmp_path / "busy", debug)
    wrap = with_mount(tmp_path / "debug", "/usr/lib/debug")
    with start_native(tmp_path / "busy", "sort", wrap=wrap * (root == "target")) as app:
        stacks = profile(app, tmp_path, wrap=wrap * (root == "agent"))
    assert is_named(stacks)


def test_a_debug_file_in_one_root_names_nothing_for_another(fleet, built, tmp_path):
    identity = build_id(built)
    debug = tmp_path / f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    split_debug(built, tmp_path / "busy", debug)
    subprocess.run(["objcopy", "--redefine-sym=burn=forged", debug], check=True)
    fleet.add_agent("web-1")

    def hottest(wrap):
        with start_native(tmp_path / "busy", "sort", wrap=wrap) as app:
            wait_until(lambda: fleet.report("ps", "--all", f"pid={app.pid}")["processes"], "a scan")
            job = fleet.report("capture", "cpu", f"pid={app.pid}", "--duration", "1s")
        return job["report"]["rows"][0]["name"]

    assert hottest(with_mount(tmp_path / "debug", "/usr/lib/debug")) == "busy!forged"
    assert hottest(()) == "busy!?"


@contextlib.contextmanager
def debuginfod(files, stall=None):
    """Serves debug files by build id on loopback. Gives its URL and the paths asked for."""
    asked = []

    class Handler(QuietHandler):
        def do_GET(self):
            asked.append(self.path)
            if stall:
                stall.wait()
            content = files.get(self.path.split("/")[2], b"")
            self.answer(200 if content else 404, content)

    with serving(Handler) as url:
        try:
            yield url, asked
        finally:
            if stall:
                stall.set()


def client_of(url, directory, variable="FLEETPROF_DEBUGINFOD_URLS"):
    return {variable: url, "DEBUGINFOD_CACHE_PATH": directory / "cache", "no_proxy": "*"}


def test_debuginfod_is_asked_only_where_configured_and_only_once(built, tmp_path):
    split_debug(built, tmp_path / "busy", tmp_path / "served")
    files = {build_id(built): (tmp_path / "served").read_bytes()}
    # Neither the target's own setting nor a distribution's may steer the agent.
    with (
        debuginfod(files) as (url, asked),
        start_native(tmp_path / "busy", "sort", env=client_of(url, tmp_path)) as app,
    ):
        login = client_of(url, tmp_path, "DEBUGINFOD_URLS")
        assert is_unnamed(profile(app, tmp_path, env=login)) and not asked
        for _ in range(2):
            assert is_named(profile(app, tmp_path, env=client_of(url, tmp_path)))
    assert asked.count(f"/buildid/{build_id(built)}/debuginfo") == 1


@pytest.mark.parametrize("fault", ["garbage", "silence"])
def test_a_faulty_debuginfod_costs_only_the_names(built, tmp_path, fault):
    split_debug(built, tmp_path / "busy", tmp_path / "served")
    stall = threading.Event() if fault == "silence" else None
    with (
        debuginfod({build_id(built): b"<html>"}, stall) as (url, asked),
        start_native(tmp_path / "busy", "sort") as app,
    ):
        stacks = profile(app, tmp_path, env=client_of(url, tmp_path))
    assert asked and is_unnamed(stacks)
    assert stacks.info["complete"] and stacks.info["lost_events"] == 0
    assert ("debuginfod is slow" in stacks.said) == (fault == "silence")


def test_an_agent_keeps_debug_files_in_its_data_directory(fleet, built, tmp_path):
    split_debug(built, tmp_path / "busy", tmp_path / "served")
    with debuginfod({build_id(built): (tmp_path / "served").read_bytes()}) as (url, _):
        agent = fleet.add_agent("web-1", "--debuginfod", url, wrap=("env", "no_proxy=*"))
        with start_native(tmp_path / "busy", "sort") as app:
            wait_until(lambda: fleet.report("ps", "--all", f"pid={app.pid}")["processes"], "a scan")
            job = fleet.report("capture", "cpu", f"pid={app.pid}", "--duration", "1s")
    assert job["report"]["rows"][0]["name"] == "busy!burn"
    assert (agent.data / "debuginfod" / build_id(built) / "debuginfo").exists()


def test_a_container_is_named_from_its_own_files(built, tmp_path):
    """The host has another program at the same path."""
    for side, program in (("inside", built), ("outside", build("busy.c", "-Dburn=other"))):
        (tmp_path / side).mkdir()
        shutil.copy(program, tmp_path / side)
    wrap = ("unshare", "--pid", "--fork", "--kill-child")
    wrap += with_mount(tmp_path / "inside", tmp_path / "outside")
    with start_native(tmp_path / "outside/busy", "sort", wrap=wrap) as app:
        assert is_named(profile(app, tmp_path))


def test_a_program_in_a_chroot_is_named(tmp_path):
    shutil.copy(build("busy.c", "-static", "-Wl,--no-warnings"), tmp_path)
    with start_native("/busy", "sort", wrap=("chroot", tmp_path)) as app:
        assert is_named(profile(app, tmp_path))


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_files_that_a_deployment_took_away_are_still_read(built, tmp_path, fate):
    program = shutil.copy(built, tmp_path)
    plugin = shutil.copy(build("plugin.c", "-shared", "-fPIC"), tmp_path)
    with start_native(program, "plugins") as app:
        app.ask(plugin)
        for path in (program, plugin):
            os.unlink(path)
        if fate == "replaced":
            shutil.copy(build("busy.c", "-Dplugins=other"), program)
            shutil.copy(build("plugin.c", "-shared", "-fPIC", "-DHOT=other"), plugin)
        assert profile(app, tmp_path).share("busy!plugins", "plugin!plugin_burn") > 0.9


def test_without_privilege_a_replaced_library_has_no_names_rather_than_wrong_ones(built, tmp_path):
    tmp_path.chmod(0o777)
    plugin = shutil.copy(build("plugin.c", "-shared", "-fPIC"), tmp_path)
    with start_native(built, "plugins", wrap=as_user()) as app:
        app.ask(plugin)
        os.unlink(plugin)
        shutil.copy(build("plugin.c", "-shared", "-fPIC", "-DHOT=other"), plugin)
        stacks = profile(app, tmp_path, wrap=as_user())
    assert stacks.share("plugin!") > 0.9
    assert not {"plugin!other", "plugin!plugin_burn"} & stacks.frames()
    assert any("name" in warning for warning in stacks.warnings)


def section_ranges(path, *names):
    listing = subprocess.check_output(["readelf", "--sections", "--wide", path], text=True)
    for name in names:
        _, _, offset, size = listing.partition(f"] {name} ")[2].split()[:4]
        yield range(int(offset, 16), int(offset, 16) + int(size, 16))


def test_malformed_libraries_cannot_end_a_capture(built, tmp_path):
    """The damage is to what the loader does not read, so each library still runs."""
    plugin = build("plugin.c", "-shared", "-fPIC")
    whole = plugin.read_bytes()
    section_headers = range(int.from_bytes(whole[40:48], "little"), len(whole))
    regions = [range(40, 48), range(58, 64), section_headers]
    regions += section_ranges(plugin, ".symtab", ".strtab", ".eh_frame", ".eh_frame_hdr")
    chance = random.Random(5)

    def load_damaged_copies(app):
        for number, region in enumerate(regions * 3):
            damaged = bytearray(whole)
            for place in chance.sample(region, len(region) // 4):
                damaged[place] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
            (tmp_path / f"damaged{number}").write_bytes(damaged)
            app.ask(tmp_path / f"damaged{number}")
            app.run_for(0.04)
        app.ask(plugin)
        app.run_for(0.2)

    with start_native(built, "plugins") as app:
        stacks = profile(app, tmp_path, during=load_damaged_copies)
    assert stacks.info["complete"]
    assert all(stacks.share(f"damaged{number}!") > 0 for number in range(len(regions) * 3))
    assert stacks.share("busy!plugins", "plugin!plugin_burn") > 0


def test_a_file_that_is_slow_to_read_cannot_hold_a_capture(tmp_path):
    """Each of a function's rules is found by reading all those before it."""
    rules = r".rept 200000;nop;.cfi_def_cfa_offset 16;nop;.cfi_def_cfa_offset 8;.endr"
    (tmp_path / "slow.s").write_text(f".text;.cfi_startproc;{rules};.cfi_endproc\n")
    plugin = tmp_path / "slow.so"
    command = ["gcc", "-shared", "-fPIC", "-Wa,--noexecstack", SOURCES / "plugin.c"]
    subprocess.run([*command, "-D_GNU_SOURCE", tmp_path / "slow.s", "-o", plugin], check=True)
    with start_native(build("busy.c"), "plugins") as app:
        app.ask(plugin)
        stacks = profile(app, tmp_path)
    assert any("slow.so: the capture could wait no longer" in text for text in stacks.warnings)
    assert stacks.share("busy!plugins", "slow.so!") > 0.9
