"""Artefacts in a directory and in S3: uploads, downloads, outages, checks and backups."""

import contextlib
import hashlib
import itertools
import json
import random
import shutil
import socket
import subprocess
import threading

import pytest
from bucket import KEY_ID, SECRET, Minio, meddling_proxy
from fleet import Fleet
from heap_traces import heap_trace
from impostor import Impostor
from loopback import fetch
from product import CLI, COLLECTOR, environment, wait_until

PART = 8 << 20
LARGE = random.Random(1).randbytes(2 * PART + 1000)
ID = "ab" * 10


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    yield server
    server.kill()


@pytest.fixture
def in_bucket(database, tmp_path, cleanup, minio):
    """Starts a fleet on a new bucket, which it reaches through `meddle` if that is given."""

    def start(meddle=None):
        url = meddle and cleanup.enter_context(meddling_proxy(minio.port, meddle))
        bucket = minio.create_bucket()
        place = f"s3://{bucket}/some/where/"
        fleet = Fleet(database, tmp_path, cleanup, env=minio.env(url), artefacts=place)
        fleet.bucket = bucket
        fleet.stored_files = lambda: sorted(
            key.rpartition("/")[2] for key in minio.keys(bucket) if "/owner/" not in key
        )
        fleet.overwrite = lambda id, data: minio.send(
            "DELETE" if data is None else "PUT", f"{bucket}/some/where/{id[:2]}/{id}", data
        )
        return fleet

    return start


@pytest.fixture(params=["directory", "bucket"])
def either(request):
    if request.param == "bucket":
        return request.getfixturevalue("in_bucket")()
    fleet = request.getfixturevalue("fleet")

    def overwrite(id, data):
        path = fleet.artefacts / id[:2] / id
        path.parent.mkdir(exist_ok=True)
        path.unlink() if data is None else path.write_bytes(data)

    fleet.overwrite = overwrite
    return fleet


def open_upload(fleet, data, **details):
    opening = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest(), **details}
    status, upload = fleet.http("PUT", f"/api/v1/uploads/{ID}", opening)
    assert status < 300, upload
    return upload


def send_part(fleet, data, number):
    part = data[number * PART : (number + 1) * PART]
    return fleet.http("PUT", f"/api/v1/uploads/{ID}/parts/{number}", part)[0]


def complete(fleet):
    return fleet.http("POST", f"/api/v1/uploads/{ID}/completion")[0]


def upload(fleet, data, sent=None):
    for number in range(open_upload(fleet, data)["parts"], -(-len(data) // PART)):
        assert send_part(fleet, sent or data, number) < 300
    return complete(fleet)


def download(fleet, id=ID):
    return fleet.run("get", id, "-o", "-", text=False).stdout


def collector(*words, status=0, env=None):
    command = [COLLECTOR, *map(str, words)]
    done = subprocess.run(
        command, env=environment(**env or {}), capture_output=True, text=True, timeout=120
    )
    assert done.returncode == status, done.stderr
    return done


def check(fleet, *words, **options):
    where = ("--database", fleet.dsn, "--artefacts", fleet.artefacts)
    return collector("check", *where, *words, env=fleet.collector.env, **options)


def problems(fleet, *words, **options):
    found = json.loads(check(fleet, "--json", *words, **options).stdout)["problems"]
    return {row["id"]: (row["problem"], row["repaired"]) for row in found}


def test_captures_live_and_die_in_a_bucket(in_bucket, minio):
    fleet = in_bucket()
    stacks = fleet.import_stacks("main;a 3\n", service="orders")
    imported = fleet.report(
        "import", "-", "--kind=heap", input=heap_trace({"Order": 7}), text=False
    )
    heap = imported["captures"][0]["id"]
    assert fleet.report("top", f"capture:{stacks}")["total"] == 3
    assert b"GCHeapDump" in download(fleet, heap)[:64]
    assert fleet.stored_files() == sorted([stacks, heap])
    assert problems(fleet, "--hashes") == {}
    for id in (stacks, heap):
        fleet.run("rm", id, "--yes")
    wait_until(lambda: fleet.stored_files() == [], "the objects to go")
    assert minio.open_uploads(fleet.bucket) == []
    assert SECRET not in fleet.collector.log()


def test_a_conversion_that_was_cut_off_leaves_no_parts(in_bucket, minio):
    fleet = in_bucket()
    imported = fleet.report("import", "-", "--kind=heap", input=heap_trace({"A": 7}), text=False)
    heap = imported["captures"][0]["id"]
    root = f"{fleet.bucket}/some/where"
    minio.send("POST", f"{root}/{heap[:2]}/{heap}?uploads=", b"")
    minio.send("PUT", f"{root}/partial/{heap}.upload", minio.open_uploads(fleet.bucket)[0].encode())
    fleet.sql(
        """DELETE FROM profile;
           UPDATE capture SET state = 'ingesting', details = '{"kind": "heap"}'"""
    )
    wait_until(lambda: fleet.stored_files() == [heap], "the next attempt")
    assert minio.open_uploads(fleet.bucket) == []


def upload_heap(fleet):
    trace = heap_trace({"Order": 7})
    open_upload(fleet, trace, kind="heap")
    assert send_part(fleet, trace, 0) == 200
    return complete(fleet)


def import_heap(fleet):
    """Uploads the trace of a heap, and gives the capture's row once it is ingested."""
    assert upload_heap(fleet) == 200
    return await_ingest(fleet)


def await_ingest(fleet, lost_claims=0):
    """Ends the lease after each failure, which would otherwise take seconds."""
    has_failed = f"(details ->> 'failures')::integer = attempts - {lost_claims}"

    def ingested():
        fleet.sql(f"UPDATE capture SET leased_until = NULL WHERE {has_failed}")
        row = fleet.http("GET", f"/api/v1/captures/{ID}")[1]
        return row["state"] != "ingesting" and row

    return wait_until(ingested, "the ingest")


def spoiling(when, key=f"/ab/{ID}"):
    """Alters the last byte of each reading of the artefact for which `when(body)` holds."""

    def meddle(method, path, status, body):
        spoil = method == "GET" and path.endswith(key) and when(body)
        return status, body[:-1] + bytes([body[-1] ^ 1]) if spoil else body

    return meddle


def test_a_heap_is_fetched_once_and_written_until_it_reads_back_right(in_bucket):
    readings = []

    def first_gcdump(body):
        readings.append("gcdump" if b"GCHeapDump" in body[:64] else "trace")
        return readings[-1] == "gcdump" and readings.count("gcdump") == 1

    fleet = in_bucket(spoiling(first_gcdump))
    assert import_heap(fleet)["state"] == "done"
    assert readings == ["trace", "trace", "gcdump", "gcdump"]  # the first verifies the upload
    assert problems(fleet, "--hashes") == {}


def test_a_store_that_spoils_every_gcdump_keeps_the_trace(in_bucket):
    fleet = in_bucket(spoiling(lambda body: b"GCHeapDump" in body[:64], key=""))
    row = import_heap(fleet)
    assert row["state"] == "failed" and "something else than it was given" in row["error"]
    assert download(fleet) == heap_trace({"Order": 7})
    assert fleet.stored_files() == [ID] and problems(fleet, "--hashes") == {}


def test_a_spoilt_replacement_is_made_good_from_its_spare(in_bucket, minio):
    healed = threading.Event()
    fleet = in_bucket(spoiling(lambda body: b"GCHeapDump" in body[:64] and not healed.is_set()))
    assert upload_heap(fleet) == 200
    wait_until(lambda: fleet.collector.log().count("ingest failed") > 3, "more than three attempts")
    fleet.collector.kill()
    minio.send("PUT", f"{fleet.bucket}/some/where/ab/{ID}", b"spoilt for good")
    assert ID in fleet.stored_files() and problems(fleet, "--repair") == {}
    healed.set()
    fleet.sql("UPDATE capture SET leased_until = NULL")
    fleet.collector.start()
    assert await_ingest(fleet)["state"] == "done"
    assert fleet.stored_files() == [ID] and problems(fleet, "--hashes") == {}


def test_a_trace_that_is_misread_is_not_replaced(in_bucket):
    readings = itertools.count()
    fleet = in_bucket(spoiling(lambda body: 1 <= next(readings) <= 3))
    assert "does not match its SHA-256" in import_heap(fleet)["error"]
    assert download(fleet) == heap_trace({"Order": 7})


def test_three_failed_readings_give_a_capture_up_and_lost_claims_do_not_count(fleet):
    fleet.sql("ALTER TABLE capture ADD CHECK (state <> 'done'), ALTER attempts SET DEFAULT 5")
    assert upload(fleet, b"main;a 1\n") == 200
    assert await_ingest(fleet, lost_claims=5)["state"] == "failed"
    assert fleet.sql("SELECT attempts, details -> 'failures' FROM capture") == "8|2"


def test_an_upload_resumes_after_both_servers_were_killed(in_bucket, minio):
    fleet = in_bucket()
    small = fleet.import_stacks("main;a 3\n", service="orders")
    open_upload(fleet, LARGE)
    assert send_part(fleet, LARGE, 0) < 300
    minio.kill()
    try:
        assert send_part(fleet, LARGE, 1) == 503
        assert "cannot reach s3://" in fleet.run("get", small, "-o", "-", status=1).stderr
        assert fleet.report("top", "service=orders")["total"] == 3
        fleet.collector.kill()
    finally:
        minio.start()
    fleet.collector.start()
    assert open_upload(fleet, LARGE)["parts"] == 1
    assert upload(fleet, LARGE) < 300
    assert download(fleet) == LARGE
    assert fleet.stored_files() == sorted([small, ID])
    assert minio.open_uploads(fleet.bucket) == []


@pytest.mark.parametrize("size", [100, PART, len(LARGE)])
def test_parts_that_do_not_match_the_hash_leave_nothing(in_bucket, minio, size):
    fleet = in_bucket()
    assert upload(fleet, LARGE[:size], sent=b"x" + LARGE[1:size]) == 422
    assert (fleet.stored_files(), minio.open_uploads(fleet.bucket)) == ([], [])
    assert upload(fleet, LARGE[:size]) < 300
    assert download(fleet) == LARGE[:size]


def test_passing_faults_are_tried_again(in_bucket):
    seen, turns, lock = set(), itertools.count(), threading.Lock()

    def spoil_each_first_try(method, path, status, body):
        with lock:
            if (method, path) in seen:
                return status, body
            seen.add((method, path))
        if method == "POST" and "uploadId" in path:
            return 200, b"<Error><Code>InternalError</Code></Error>"
        return (None, (503, b"busy"))[next(turns) % 2]

    fleet = in_bucket(spoil_each_first_try)
    assert upload(fleet, LARGE) < 300
    assert download(fleet) == LARGE


def test_what_the_server_spoils_is_not_acknowledged(in_bucket):
    def flip(method, path, status, body):
        return status, b"!" + body[1:] if method == "GET" and path.endswith(f"/ab/{ID}") else body

    fleet = in_bucket(flip)
    assert upload(fleet, b"main;a 1\n") == 422
    assert fleet.report("captures")["captures"] == []


def test_a_multipart_upload_without_an_id_is_not_used(in_bucket):
    paths = []

    def drop_id(method, path, status, body):
        paths.append(path)
        return status, b"<InitiateMultipartUploadResult/>" if path.endswith("uploads=") else body

    fleet = in_bucket(drop_id)
    open_upload(fleet, LARGE)
    assert send_part(fleet, LARGE, 0) == 503
    assert not [path for path in paths if "uploadId" in path]


def test_a_part_that_is_cut_halfway_leaves_nothing_and_is_sent_again(either):
    open_upload(either, LARGE)
    assert send_part(either, LARGE, 0) == 200
    head = f"PUT /api/v1/uploads/{ID}/parts/1 HTTP/1.1\r\nHost: h\r\nContent-Length: {PART}\r\n"
    with socket.create_connection(("127.0.0.1", int(either.url.rpartition(":")[2]))) as client:
        client.sendall(f"{head}Authorization: Bearer {either.token}\r\n\r\n".encode())
        client.sendall(bytes(PART // 2))
    assert open_upload(either, LARGE)["parts"] == 1
    assert complete(either) == 400 and either.report("captures")["captures"] == []
    assert upload(either, LARGE) == 200
    assert download(either) == LARGE and either.stored_files() == [ID]


def test_an_abandoned_upload_is_removed(either):
    open_upload(either, LARGE)
    assert send_part(either, LARGE, 0) == 200 and either.stored_files()
    either.collector.stop()
    either.sql("UPDATE upload SET updated_at = now() - interval '25 hours'")
    either.collector.start()
    wait_until(lambda: not either.stored_files(), "its parts to go")


def begin_request(fleet, line, length=0, token=None, headers=""):
    client = socket.create_connection(("127.0.0.1", int(fleet.url.rpartition(":")[2])), timeout=60)
    head = f"{line} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {token or fleet.token}\r\n"
    head += f"Content-Length: {length}\r\nExpect: 100-continue\r\n" if length else ""
    client.sendall(f"{head}{headers}\r\n".encode())
    return client


def status_of(client):
    return int(client.recv(4096).split()[1])


def test_slow_senders_keep_nobody_else_waiting(fleet):
    open_upload(fleet, LARGE)
    host = Impostor(fleet, "web-1")
    with contextlib.ExitStack() as stack:
        for line, count, token in (
            (f"PUT /api/v1/profiles/{ID}", 65, host.credential),
            ("POST /api/v1/channels", 9, host.credential),
            (f"PUT /api/v1/uploads/{ID}/parts/0", 17, None),
        ):
            for _ in range(count):
                slow = stack.enter_context(
                    begin_request(fleet, line, PART if not token else 9, token)
                )
                assert status_of(slow) == 100
                slow.sendall(LARGE[:1])
        fleet.import_stacks("main;a 1\n")
        assert host.http("POST", "/channels", host.hello)[0] == 201
        slow.sendall(LARGE[1:PART])
        assert status_of(slow) == 200
    assert upload(fleet, LARGE) == 200 and download(fleet) == LARGE


def test_downloads_from_a_bucket_go_a_few_at_a_time(in_bucket):
    fleet = in_bucket()
    assert upload(fleet, LARGE) == 200
    line = f"GET /api/v1/captures/{ID}/artefact"

    def await_admitted(count):
        metric = f'fleetprof_lane_requests{{lane="downloads"}} {count}\n'.encode()
        wait_until(lambda: metric in fleet.http("GET", "/metrics")[1], f"{count} downloads")

    with contextlib.ExitStack() as running, contextlib.ExitStack() as waiting:
        for _ in range(16):
            assert status_of(running.enter_context(begin_request(fleet, line))) == 200
        short = {"headers": "Range: bytes=-1\r\n"}
        queued = [waiting.enter_context(begin_request(fleet, line, **short)) for _ in range(32)]
        await_admitted(48)
        assert "too many downloads" in fleet.http(*line.split())[1]["detail"]
        running.close()
        assert {status_of(client) for client in queued} == {206}
    await_admitted(0)


def test_a_download_takes_a_range(either):
    assert upload(either, LARGE) < 300
    size = len(LARGE)

    def get(method="GET", **headers):
        url = f"{either.url}/api/v1/captures/{ID}/artefact"
        status, answered, content = fetch(url, method, token=either.token, headers=headers)
        return status, answered["Content-Range"], content

    for asked, first, last in (
        (f"{PART - 2}-{PART + 1}", PART - 2, PART + 1),
        ("-5", size - 5, size - 1),
        (f"{size - 3}-", size - 3, size - 1),
        (f"{size - 3}-{10**30}", size - 3, size - 1),
    ):
        whole = (206, f"bytes {first}-{last}/{size}", LARGE[first : last + 1])
        assert get(Range=f"bytes={asked}") == whole
    assert get(Range=f"bytes={size}-") == (416, f"bytes */{size}", b"")
    assert get("HEAD", Range="bytes=0-1") == (200, None, b"")
    for ignored in ("bytes=9-3", "bytes=0-1,5-6", "lines=1-2"):
        assert get(Range=ignored) == (200, None, LARGE)
    assert get(**{"Range": "bytes=0-1", "If-Range": '"other"'}) == (200, None, LARGE)


def test_get_goes_on_after_the_collector_was_killed(fleet):
    data = LARGE * 3  # more than the sockets and the pipe hold
    assert upload(fleet, data) < 300
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    command = [CLI, "get", ID, "-o", "-"]
    with subprocess.Popen(command, env=environment(**fleet.env()), **pipes) as get:
        first = get.stdout.read(1)
        fleet.collector.kill()
        fleet.collector.start()
        rest, said = get.communicate(timeout=120)
    assert get.returncode == 0 and b"cut off" in said, said
    assert hashlib.sha256(first + rest).digest() == hashlib.sha256(data).digest()


def test_check_finds_and_repairs_what_differs(either):
    good, missing, short, altered = (either.import_stacks(f"main;a {n}\n") for n in (1, 2, 3, 4))
    assert "4 artefacts" in check(either).stdout and problems(either, "--hashes") == {}
    either.overwrite(missing, None)
    either.overwrite(short, b"main")
    either.overwrite(altered, b"main;b 4\n")
    either.overwrite(ID, b"nobody's")
    found = {missing: ("missing", False), short: ("damaged", False), ID: ("orphan", False)}
    assert problems(either, status=1) == found
    assert problems(either, "--hashes", status=1) == found | {altered: ("damaged", False)}

    repaired = {missing: ("missing", True), ID: ("orphan", True)}
    assert problems(either, "--repair", status=1) == found | repaired
    assert either.stored_files() == sorted([good, short, altered])
    assert "was found lost" in either.run("get", missing, "-o", "-", status=1).stderr
    assert either.report("top", f"capture:{missing}")["total"] == 2
    assert "check.repair" in either.run("audit").stdout
    either.overwrite(short, b"main;a 3\n")
    assert "agree" in check(either).stdout


def test_check_refuses_a_place_that_is_not_the_databases(fleet, tmp_path):
    capture = fleet.import_stacks("main;a 1\n")
    wrong = ("--database", fleet.dsn, "--artefacts", tmp_path / "typo", "--repair")
    assert "never been" in collector("check", *wrong, status=1).stderr
    other = ("--database", fleet.database.create(), "--artefacts", fleet.artefacts, "--repair")
    assert "another database" in collector("check", *other, status=1).stderr
    assert download(fleet, capture) == b"main;a 1\n"


def test_a_backup_of_a_running_collector_restores(fleet, tmp_path):
    agent = fleet.add_agent("web-1")
    kept = fleet.import_stacks("main;a 5\n", service="orders")
    programs, dump, copy = fleet.database.programs, tmp_path / "dump", tmp_path / "copy"
    subprocess.run([programs / "pg_dump", "-Fc", f"--file={dump}", fleet.dsn], check=True)
    later = fleet.import_stacks("main;b 7\n", service="orders")
    shutil.copytree(fleet.artefacts, copy)
    fleet.collector.kill()
    shutil.rmtree(fleet.artefacts)

    restored = fleet.database.create()
    subprocess.run([programs / "pg_restore", "--no-owner", "-d", restored, dump], check=True)
    shutil.copytree(copy, fleet.artefacts)
    command = fleet.collector.command
    command[command.index(fleet.dsn)] = fleet.dsn = restored
    assert problems(fleet, "--hashes", "--repair") == {later: ("orphan", True)}
    fleet.collector.start()
    assert fleet.report("top", "service=orders")["total"] == 5
    assert download(fleet, kept) == b"main;a 5\n"
    wait_until(lambda: agent.log().count("info connected") > 1, "the agent to return")


def test_wrong_s3_settings_are_named(database, minio, tmp_path):
    bucket, dsn = minio.create_bucket(), database.create()

    def refusal(place, *words, status=2, **env):
        where = ("--database", dsn, "--artefacts", place, "--listen", "127.0.0.1:0")
        said = collector(*where, *words, status=status, env=minio.env() | env).stderr
        assert SECRET not in said
        return said

    place = f"s3://{bucket}"
    assert "names no bucket" in refusal("s3://")
    assert "'a b'" in refusal(f"{place}/a b")
    assert "'..'" in refusal(f"{place}/../x")
    assert "--s3-endpoint" in refusal(f"{minio.url}/{bucket}")
    assert "https://HOST" in refusal(place, "--s3-endpoint", f"127.0.0.1:{minio.port}")
    assert "no credentials" in refusal(place, AWS_SECRET_ACCESS_KEY="")
    assert "command line" in refusal(place, f"--s3-secret-access-key={SECRET}")
    assert "create the bucket" in refusal("s3://not-there", status=1)
    assert "SignatureDoesNotMatch" in refusal(place, status=1, AWS_SECRET_ACCESS_KEY="wrong")

    config = tmp_path / "collector.conf"
    config.write_text(f"s3-access-key-id = {KEY_ID}\ns3-secret-access-key = {SECRET}\n")
    where = ("--database", dsn, "--artefacts", place, "--config", config)
    env = minio.env() | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "never been" in collector("check", *where, status=1, env=env).stderr
