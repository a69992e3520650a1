"""Imports, uploads, and views of what is stored."""

import csv
import hashlib
import json
import subprocess
import urllib.parse

import pytest
from product import COLLECTOR, ROOT, environment, fleetprof, report, wait_until

SAMPLE = ROOT / "deploy/sample/orders.nettrace.zst"


def costs(top):
    return {row["name"]: (row["exclusive"], row["inclusive"]) for row in top["rows"]}


def test_selectors_and_ranges_choose_what_is_merged(fleet):
    fleet.import_stacks("main;a 1\n", service="orders", host="web-1")
    fleet.import_stacks("main;a 2\nmain;b 4\n", service="orders", host="web-2")
    fleet.import_stacks("main;old 8\n", "--time", "156h", service="orders", host="web-1")
    fleet.import_stacks("main;heap 16\n", "--kind", "alloc", service="orders")
    fleet.import_stacks("main;other 32\n", service="billing", unit="worker@3.service")

    top = fleet.report("top", "service=orders")
    assert costs(top) == {"main": (0, 7), "a": (3, 3), "b": (4, 4)}
    assert (top["captures"], top["source"]["kind"]) == (2, "cpu")
    assert "2 cpu captures from" in fleet.run("top", "service=orders").stdout
    totals = {
        ("service=orders,host!=web-2",): 1,
        ('{service=~"orders|billing"}',): 39,
        ("service=orders", "--since", "7d"): 15,
        ("service=orders", "--since", "7d", "--until", "1d"): 8,
        ("service=orders@7d..6d",): 8,
        ("service=orders,kind=alloc",): 16,
        ("unit=worker@3.service",): 32,
    }
    assert {words: fleet.report("top", *words)["total"] for words in totals} == totals
    assert "after its end" in fleet.run("top", "service=orders@6d..7d", status=2).stderr
    assert "web-2" in fleet.run("top", "service=orders", "--by", "host").stdout


def test_a_date_means_the_clients_local_time(fleet):
    fleet.sql(f"ALTER DATABASE {fleet.sql('SELECT current_database()')} SET DateStyle = 'SQL, DMY'")
    fleet.collector.stop()
    fleet.collector.start()
    tokyo = fleet.env() | {"TZ": "JST-9"}
    fleetprof(
        "import", "-", "--time", "2026-03-01 14:00", "--ttl", "forever", input="a 1\n", env=tokyo
    )
    assert fleet.report("captures")["captures"][0]["started_at"] == "2026-03-01T05:00:00.000Z"
    assert report("top", "{}@2026-03-01 13:59..2026-03-01 14:01", env=tokyo)["total"] == 1


@pytest.mark.parametrize(
    "words",
    [
        ("top",),
        ("top", "--raw", "--limit", 0),
        ("top", "--just-my-code", "--from-offset", "500ms"),
        ("tree", "--invert"),
        ("callers", "--focus", "BestDiscount"),
    ],
)
def test_a_stored_capture_reads_like_its_file(fleet, words):
    capture = fleet.report("import", SAMPLE, "--ttl", "forever")["captures"][0]
    assert capture["labels"]["service"] == "orders"
    stored = fleet.report(words[0], f"capture:{capture['id']}", *words[1:])
    del stored["source"]
    assert stored == report(words[0], SAMPLE, *words[1:])


def test_files_and_comparisons_come_from_history_too(fleet, tmp_path):
    capture = fleet.import_stacks("main;a 60\nmain;b 40\n", service="orders")
    exported = fleet.run("export", "service=orders", "--format", "folded", "-o", "-")
    assert exported.stdout.splitlines() == ["main;a 60", "main;b 40"]
    assert "only 100 samples" in exported.stderr
    fleet.run("flame", "service=orders", "-o", tmp_path / "flame.svg")
    assert "<svg" in (tmp_path / "flame.svg").read_text()[:200]

    (tmp_path / "after").write_text("main;a 90\nmain;b 30\n")
    rows = fleet.report("diff", f"capture:{capture}", tmp_path / "after", "--raw")["rows"]
    assert {row["name"]: row["delta"] for row in rows} == {"a": 30, "main": 20, "b": -10}


def test_many_captures_are_paged_and_merged_from_compact_profiles(fleet, tmp_path):
    for number in range(30):
        (tmp_path / f"{number}.folded").write_text(f"main;f{number % 3} {number + 1}\n")
    imported = fleet.report("import", *tmp_path.glob("*.folded"), "--label", "service=many")
    ids = [capture["id"] for capture in imported["captures"]]
    assert len(fleet.report("captures")["captures"]) == 25
    assert [c["id"] for c in fleet.report("captures", "--limit", 0)["captures"]] == ids[::-1]

    seen, cursor = [], {}
    while cursor is not None:
        query = urllib.parse.urlencode({"selector": "service=~m.*", "limit": 7, **cursor})
        page = fleet.http("GET", f"/api/v1/captures?{query}")[1]
        seen += [capture["id"] for capture in page["captures"]]
        cursor = page["next_cursor"] and {"cursor": page["next_cursor"]}
    assert seen == ids[::-1]

    for path in fleet.artefacts.glob("??/*"):
        path.unlink()
    top = fleet.report("top", "service=many")
    assert costs(top) == {"main": (0, 465), "f0": (145, 145), "f1": (155, 155), "f2": (165, 165)}
    assert fleet.sql("SELECT count(*) FROM frame") == "4"


def test_only_a_capture_that_overlaps_a_kept_one_is_left_out(fleet):
    for start, seconds in ((0, 15), (10, 30), (35, 60)):
        capture = fleet.import_stacks(
            f"a {seconds}\n", "--time", f"{900 - start}s", host="h", pid="1"
        )
        fleet.sql(f"UPDATE capture SET duration_ms = {seconds * 1000} WHERE id = '{capture}'")
    top = fleet.report("top", "{}")
    assert top["total"] == 75 and "overlapped" in " ".join(top["warnings"])


def test_an_old_file_is_dated_at_its_import_unless_a_ceiling_forbids_it(timed_fleet, clock):
    clock.advance(days=400)
    assert "dated at its import" in timed_fleet.run("import", SAMPLE).stderr
    assert timed_fleet.report("top", "service=orders", "--raw")["captures"] == 1
    timed_fleet.run("retention", "set", "law", "{}", "--profiles", "30d", "--ceiling")
    assert "is not kept" in timed_fleet.run("import", SAMPLE).stderr


def test_a_directory_of_another_deployment_is_not_swept_for_orphans(timed_fleet, clock):
    fleet = timed_fleet
    capture = fleet.import_stacks("a 1\n")
    fleet.collector.stop()
    fleet.sql("TRUNCATE deployment, capture CASCADE")  # as if it were another database
    fleet.collector.start()
    clock.advance(days=2)
    fleet.run("retention", "run")
    assert fleet.stored_files() == [capture]
    assert "belongs to another database" in fleet.collector.log()


def test_a_foreign_file_is_kept_with_the_reason(fleet, tmp_path):
    foreign = b"\x7fELF" + bytes(range(256))
    (tmp_path / "foreign").write_bytes(foreign)
    (tmp_path / "good").write_text("a 1\n")
    done = fleet.run(
        "import", tmp_path / "foreign", tmp_path / "none", tmp_path / "good", "--json", status=1
    )
    bad, good = json.loads(done.stdout)["captures"]
    assert (bad["state"], good["state"]) == ("failed", "done")
    assert "ELF" in bad["error"] and "No such file" in done.stderr
    assert fleet.run("get", bad["id"], "-o", "-", text=False).stdout == foreign
    assert "could not be read" in fleet.run("top", f"capture:{bad['id']}", status=1).stderr
    assert "left out 1 capture" in fleet.run("top", "{}").stderr


def test_a_cut_off_file_keeps_its_samples_and_says_so(fleet, tmp_path):
    whole = subprocess.check_output(["zstd", "-dc", SAMPLE])
    (tmp_path / "cut").write_bytes(whole[:-3000])
    done = fleet.run("import", tmp_path / "cut", "--time", "now")
    assert "incomplete" in done.stdout and "cut off" in done.stderr
    top = fleet.report("top", "{}")
    assert top["total"] > 0 and "cut off" in " ".join(top["warnings"])


def test_an_upload_resumes_after_the_collector_is_killed_and_is_verified(fleet):
    content = b"main;work 1\n" * 800_000
    upload = "/api/v1/uploads/" + "ab" * 10
    opening = {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    size = fleet.http("PUT", upload, opening)[1]["part_bytes"]
    assert fleet.http("PUT", f"{upload}/parts/1", content[size:])[0] == 400
    assert fleet.http("PUT", f"{upload}/parts/0", content[: size // 2])[0] == 400
    assert fleet.http("PUT", f"{upload}/parts/0", content[:size])[0] == 200
    assert fleet.http("POST", f"{upload}/completion")[0] == 400
    assert fleet.http("PUT", upload, opening, token=fleet.new_token("ci"))[0] == 403

    fleet.collector.kill()
    fleet.collector.start()
    assert fleet.http("PUT", upload, opening)[1]["parts"] == 1
    fleet.http("PUT", f"{upload}/parts/1", content[size:].upper())
    assert "SHA-256" in fleet.http("POST", f"{upload}/completion")[1]["detail"]
    assert (fleet.stored_files(), fleet.report("captures")["captures"]) == ([], [])

    assert fleet.http("PUT", upload, opening)[1]["parts"] == 0
    for number in range(2):
        fleet.http("PUT", f"{upload}/parts/{number}", content[number * size :][:size])
    for _ in range(2):
        assert fleet.http("POST", f"{upload}/completion")[0] == 200
    assert fleet.http("PUT", upload, opening)[1]["stored"]
    wait_until(lambda: fleet.report("captures")["captures"][0]["state"] == "done", "ingest")
    assert fleet.report("top", "{}")["total"] == 800_000
    assert fleet.stored_files() == ["ab" * 10]


def test_a_damaged_artefact_is_not_passed_off_as_the_original(fleet, tmp_path):
    capture = fleet.import_stacks("a 1\n")
    next(fleet.artefacts.rglob(capture)).write_text("a 2\n")
    assert "SHA-256" in fleet.run("get", capture, "-o", tmp_path / "got", status=1).stderr
    assert not list(tmp_path.glob("got*"))


def test_users_text_stays_text(fleet, tmp_path):
    text = "=x'); DROP TABLE capture; --\"\\ \x1b[2J\r\nX: é"
    path = tmp_path / text
    path.write_text("main;<b>'\"é 1\n")
    capture = fleet.report("import", path, "--label", f"service={text}")["captures"][0]
    assert (capture["labels"]["service"], capture["file_name"]) == (text, text)
    selector = f"service=`{text}`"
    assert fleet.report("top", selector)["rows"][0]["name"] == "<b>'\"é"
    assert "\x1b" not in fleet.run("captures").stdout
    (row,) = csv.DictReader(fleet.run("captures", "--csv").stdout.splitlines())
    assert row["service"].startswith("'=x")
    assert fleet.run("get", capture["id"], "-o", "-").stdout == path.read_text()
    assert fleet.http("GET", "/api/v1/captures/..%2F..%2Fetc%2Fpasswd/artefact")[0] == 404


def test_bad_requests_get_a_problem_that_names_the_cause(fleet):
    cases = [
        ("POST", "/api/v1/jobs", b"{", 400, "invalid JSON"),
        ("POST", "/api/v1/jobs", {"kind": "cpu"}, 400, "'selector'"),
        ("POST", "/api/v1/jobs", {"kind": "cpu", "selecter": "a=b"}, 400, "unknown member"),
        ("POST", "/api/v1/jobs", {"kind": "cpu", "options": {"buffer": 0}}, 400, "--buffer"),
        ("POST", "/api/v1/tokens", {"name": "a b", "role": "ci"}, 400, "not a token name"),
        ("POST", "/api/v1/tokens", {"name": "a", "role": "host"}, 400, "the role is"),
        ("GET", "/api/v1/captures?limit=x", None, 400, "whole number"),
        ("GET", "/api/v1/captures?cursor=x", None, 400, "invalid input"),
        ("GET", "/api/v1/views/top?source=/etc/passwd", None, 400, "bad selector"),
        ("GET", "/api/v1/views/top", None, 400, "needs 'source'"),
        ("GET", "/api/v1/nothing", None, 404, "no route"),
    ]
    for method, path, body, status, cause in cases:
        got, problem = fleet.http(method, path, body)
        assert (got, problem["status"]) == (status, status), problem
        assert cause in problem["detail"]


def test_a_schema_from_the_future_is_refused(fleet):
    fleet.sql("INSERT INTO migration VALUES (999)")
    command = [COLLECTOR, "init", "--database", fleet.dsn]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 1 and "schema version 999" in done.stderr
