"""Files of other tools give the right numbers, however they were saved or packed."""

import gzip
import shutil
import struct
import subprocess
import sys

import pytest
from archives import tarred, zipped
from cores import made_up_core
from product import ROOT, fleetprof, report, skip_without

FIXTURES = ROOT / "tests/fixtures/formats"
TEXT_FILES = sorted(path.name for path in FIXTURES.glob("shop.*"))
FOLDED = (FIXTURES / "shop.folded").read_bytes()


@pytest.fixture
def saved(tmp_path):
    """Saves bytes under a name that gives nothing away."""

    def save(content):
        path = tmp_path / "file.dat"
        path.write_bytes(content)
        return path

    return save


def exclusive(source, *options):
    rows = report("top", source, "--limit", 0, *options)["rows"]
    return {row["name"]: row["exclusive"] for row in rows if row["exclusive"]}


def refusal(source, *options, status=1):
    return fleetprof("top", source, *options, status=status).stderr


def zstd(data):
    if not shutil.which("zstd"):
        skip_without("zstd", "install the package zstd")
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


PACKERS = {"gzip": gzip.compress, "zstd": zstd, "zip": lambda data: zipped({"profile": data})}

# File: its format, its total under --raw, and its exclusive weights without; times in ms.
EXPECTED = {
    "shop.folded": (
        "folded",
        100,
        {
            "shop!Checkout(int32, bool)": 50,
            "libc.so.6!memcpy": 30,
            "shop!Prüfung": 15,
            "sys_write": 5,
        },
    ),
    "shop.perf.txt": ("perf-script", 4, {"?!?": 2, "[kernel.kallsyms]!sys_write": 1}),
    "shop.perfView.json": ("perfview-json", 7.5, {"shop!Prüfung": 2.5, "shop!Main": 1}),
    "shop.perfView.xml": (
        "perfview-xml",
        7.5,
        {"shop!Sort<Prüfung>": 3.5, "shop!Log": 3, "shop!Main": 1},
    ),
    "shop.speedscope.json": (
        "speedscope",
        10.5,
        {"Shop!Shop.Cart.Save(int)": 3, "Shop!Shop.Cart.Prüfung()": 2.5},
    ),
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_a_file_is_known_by_its_content(saved, name):
    format, raw_total, weights = EXPECTED[name]
    source = saved((FIXTURES / name).read_bytes())
    assert report("info", source)["format"] == format
    assert report("top", source, "--raw")["total"] == raw_total
    assert exclusive(source) == weights


@pytest.mark.parametrize("name", TEXT_FILES)
def test_text_reads_the_same_however_it_was_saved(saved, name):
    text = (FIXTURES / name).read_text()
    ways = {
        "BOM": text.encode("utf-8-sig"),
        "CRLF": text.replace("\n", "\r\n").encode(),
        "CR": text.replace("\n", "\r").encode(),
        "UTF-16": text.replace("\n", "\r\n").encode("utf-16"),
        "UTF-16LE without BOM": text.encode("utf-16-le"),
        "UTF-16BE without BOM": text.encode("utf-16-be"),
        "UTF-32": text.encode("utf-32"),
        "Windows-1252": text.encode("cp1252"),
        "blank lines": ("\n\n" + text.replace("\n", "\n \n")).encode(),
        "trailing spaces": text.replace("\n", " \t\n").encode(),
        "no last newline": text.rstrip().encode(),
        "tabs": text.replace(" 30", "\t30").replace("  ", "\t").encode(),
        "spaces for tabs": text.replace("\t", "    ").encode(),
        "comment": ("# saved on Friday; run 12\n" + text).encode(),
        "title": ("Profile of the shop\n" + text).encode(),
    }
    for way, content in ways.items():
        assert exclusive(saved(content)) == EXPECTED[name][2], way


@pytest.mark.parametrize("packer", PACKERS)
def test_a_packed_file_is_unpacked_unless_it_is_cut_off(saved, packer):
    packed = PACKERS[packer](FOLDED)
    assert report("top", saved(packed))["total"] == 100
    for length in (len(packed) // 2, len(packed) - 3):
        assert "cut off" in refusal(saved(packed[:length]))


def test_a_damaged_gzip_file_is_not_believed(saved):
    stored = gzip.compress(FOLDED, compresslevel=0)
    assert "damaged" in refusal(saved(stored.replace(b" 30", b" 90")))


def test_joined_gzip_files_are_all_read(saved):
    assert report("top", saved(gzip.compress(FOLDED) * 2))["total"] == 200


def test_containers_nest_four_deep(saved):
    packed = zipped({"a": zstd(gzip.compress(tarred(FOLDED)))})
    assert report("top", saved(packed))["total"] == 100
    assert "more layers than the limit of 4" in refusal(saved(gzip.compress(packed)))


def test_a_decompression_bomb_is_refused(saved):
    assert "500 times its size" in refusal(saved(zstd(bytes(64 << 20)) * 1000))


def test_perfcollects_archive_is_read(saved):
    members = {
        "größe.trace/perfcollect.log": "log 1",
        "größe.trace/perf.data": b"PERFILE2",
        "größe.trace/perf.data.txt": (FIXTURES / "shop.perf.txt").read_bytes(),
        "größe.trace/lttngTrace/metadata": "x",
    }
    assert exclusive(saved(zipped(members))) == EXPECTED["shop.perf.txt"][2]


def test_an_archive_must_hold_one_profile(saved):
    assert report("top", saved(zipped({"a": FOLDED, "__MACOSX/._a": "x"})))["total"] == 100
    assert "2 files" in refusal(saved(zipped({"a.folded": FOLDED, "b.folded": FOLDED})))
    assert "holds no file" in refusal(saved(zipped({})))


ETL = struct.pack("<I68xHBB", 65536, 2, 2, 0xC0) + bytes(200)
SERIALIZED = b"\x14\0\0\0!FastSerialization.1\4\4\1" + bytes(12)
ELF = b"\x7fELF\2\1\1" + bytes(9)
FOREIGN = {
    "etl": (ETL, "ETL trace", "PerfView"),
    "etl.zip": (zipped({"a.etl": ETL, "symbols/a.pdb": "x"}), "ETL trace", "PerfView"),
    "etlx": (SERIALIZED + b"Microsoft.Diagnostics.Tracing.Etlx.TraceLog", "ETLX", "PerfView"),
    "netperf": (SERIALIZED + b"Microsoft.DotNet.Runtime.EventPipeFile", "netperf", "dotnet-trace"),
    "perf.data": (b"PERFILE2" + bytes(100), "perf.data", "perf script"),
    "core": (made_up_core("/usr/lib/libc.so.6"), "core of a native process", "gdb"),
    "program": (ELF + b"\3\0" + bytes(50), "ELF program", "fleetprof reads"),
    "empty": (b"", "empty", "disk"),
    "blank": (b"\n# nothing\n", "empty", "fleetprof reads"),
    "json": (b'{\n "a": 1\n}', "JSON, but not", "fleetprof reads"),
    "chromium": (b'{"traceEvents": []}', "Chromium trace", "speedscope"),
    "html": (b"<!DOCTYPE html>\n<html>Error 404\n</html>", "web page", "fleetprof reads"),
    "prose": (b"Dear reader,\nthis is a letter.\n", "text in no known", "fleetprof reads"),
    "noise": (bytes(range(256)), "binary data", "fleetprof reads"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file_is_named_with_a_way_forward(saved, kind):
    content, what, advice = FOREIGN[kind]
    error, hint = refusal(saved(content)).split("hint:")
    assert what in error and advice in hint


def test_a_time_window_needs_times():
    assert "no times" in refusal(FIXTURES / "shop.folded", "--from-offset", "1s", status=2)


def test_a_time_window_cuts_speedscopes_intervals():
    window = ("--from-offset", "1ms", "--to-offset", "9ms")
    assert exclusive(FIXTURES / "shop.speedscope.json", *window) == {
        "Shop!Shop.Cart.Save(int)": 2,
        "Shop!Shop.Cart.Prüfung()": 1,
    }


def test_a_heap_profile_by_go_has_all_its_metrics(tmp_path):
    if not shutil.which("go"):
        skip_without("Go", "install the package golang-go")
    program = tmp_path / "heap.go"
    program.write_text(
        """package main
        import ("os"; "runtime"; "runtime/pprof")
        var kept [][]byte
        func inlined() []byte { return make([]byte, 1<<20) }
        func main() {
            runtime.MemProfileRate = 1
            for i := 0; i < 8; i++ { kept = append(kept, inlined()) }
            runtime.GC()
            pprof.WriteHeapProfile(os.Stdout)
        }"""
    )
    source = tmp_path / "heap.pb.gz"
    with open(source, "wb") as out:
        # Starting a collection allocates, in whichever function sets it off.
        subprocess.run(["env", "GOGC=off", "go", "run", program], stdout=out, check=True)
    assert report("top", source)["unit"] == "bytes"
    assert exclusive(source)["heap!main.inlined"] == 8 << 20
    assert exclusive(source, "--metric", "alloc_objects")["heap!main.inlined"] == 8
    assert report("info", source)["kind"] == "heap"


@pytest.mark.parametrize("record_options", [["-g"], []])
def test_a_recording_by_perf_has_perfs_own_total(tmp_path, record_options):
    data = tmp_path / "perf.data"
    record = [
        "perf",
        "record",
        "--no-buildid-cache",
        "-e",
        "cpu-clock:u",
        "-c",
        "1000000",
        "-o",
        data,
    ]
    work = [sys.executable, "-c", "sum(range(10_000_000))"]
    if not shutil.which("perf") or subprocess.run([*record, *record_options, *work]).returncode:
        skip_without("perf", "install linux-perf and lower kernel.perf_event_paranoid to 2")
    text = subprocess.run(["perf", "script", "--header", "-i", data], capture_output=True).stdout
    records = text.count(b" 1000000 cpu-clock:u:")
    source = tmp_path / "perf.txt"
    source.write_bytes(text)
    assert report("top", source, "--raw")["total"] == records > 0
    assert sum(exclusive(source).values()) == records
    assert "perf script" in refusal(data)
