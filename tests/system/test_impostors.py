"""Strangers on the control port, and hosts that are revoked or pose as others."""

import hashlib
import json
import random
import subprocess

from impostor import (
    GREETING,
    HEADER_BYTES,
    UNKNOWN_CHANNEL,
    Impostor,
    firing,
    pids,
    process,
    run_status,
)
from product import ROOT, wait_until
from protobuf import message

ID, OTHER_ID = "a" * 20, "b" * 20


def put(fleet, path, **body):
    status, answer = fleet.http("PUT", f"/api/v1{path}", {"kind": "cpu", **body})
    assert status < 300, answer
    return fleet.sql("SELECT id FROM rule")


def test_replayed_altered_and_junk_frames_change_nothing(fleet):
    host, other = Impostor(fleet, "web-1"), Impostor(fleet, "web-2")
    first, second = host.seal(process(1)), host.seal(process(2))
    host.exchange(first)
    answer = host.exchange(second)
    fleet.sql("DELETE FROM process")
    fleet.sql("ALTER TABLE process ADD CHECK (pid = 9)")  # so that any other would be logged
    assert other.exchange(second) == answer  # which only web-1 can open

    unsent, chance = host.seal(process(3), counter=100), random.Random(1)
    flips = [0, 1, *range(HEADER_BYTES - 8, len(unsent))]
    for frame in (
        first,
        answer,
        host.seal(process(4), counter=2),
        host.seal(process(5), counter=101, key="to_agent"),
        other.seal(process(6), counter=102, channel=host.channel["id"]),
        *(unsent[:at] + bytes([unsent[at] ^ 1]) + unsent[at + 1 :] for at in flips),
        *(unsent[:size] for size in range(len(unsent))),
        *(b"\0" + chance.randbytes(size) for size in (0, 30, 100_000)),
    ):
        host.send(frame)
    for junk in (b"GET / HTTP/1.1\r\n\r\n", GREETING + b"\x7f" * 8, GREETING + bytes(8)):
        with host.connect() as stranger:
            stranger.sendall(junk)

    host.poll(process(9))  # its counter is 3, so no forgery has moved the channel's on
    assert pids(fleet) == "9"
    assert "poll refused" not in fleet.collector.log()
    assert other.exchange(other.seal(channel="0" * 32))[1] == UNKNOWN_CHANNEL


def test_a_revoked_host_loses_its_open_channel_and_its_uploads(fleet):
    host = Impostor(fleet, "web-1")
    rule = put(fleet, "/schedules/always", selector="{}", continuous=True)
    opening = {"bytes": 1, "sha256": hashlib.sha256(b"x").hexdigest(), "run": rule, "labels": {}}
    assert host.http("PUT", f"/uploads/{ID}", opening)[0] == 200
    assert host.http("PUT", f"/uploads/{ID}/parts/0", b"x")[0] == 200
    fleet.run("hosts", "revoke", "web-1")

    assert host.exchange(host.seal(process(1)))[1] == UNKNOWN_CHANNEL
    for request in (
        ("POST", "/channels", host.hello),
        ("POST", f"/uploads/{ID}/completion"),
        ("PUT", f"/uploads/{OTHER_ID}", opening),
        ("PUT", f"/profiles/{OTHER_ID}", b"{}\n"),
    ):
        status, problem = host.http(*request)
        assert status == 403 and "revoked" in problem["detail"], request
    assert fleet.http("POST", "/api/v1/enrolments", {"host": "web-1"}, fleet.join_token)[0] == 403
    assert (pids(fleet), fleet.sql("SELECT count(*) FROM capture")) == ("", "0")


def test_a_host_cannot_touch_the_runs_or_uploads_of_another(fleet):
    victim, liar = Impostor(fleet, "web-1"), Impostor(fleet, "web-2")
    victim.poll(process(1, service="orders"))
    liar.poll(process(2, service="orders", host="web-1"))
    job = fleet.report("capture", "cpu", "host=web-1", "--detach")["job"]
    assert [target["pid"] for target in fleet.targets(job)] == [1]
    run = fleet.sql("SELECT id FROM run")
    victim.poll(process(1, service="orders"), run_status(run, "recording"))
    liar.poll(run_status(run, "failed"), (6, 1))  # and that pid 1 has ended
    assert (fleet.sql("SELECT state FROM run"), pids(fleet)) == ("recording", "1")

    opening = {"bytes": 1, "sha256": hashlib.sha256(b"x").hexdigest(), "run": run}
    assert liar.http("PUT", f"/uploads/{ID}", opening)[0] == 403
    assert victim.http("PUT", f"/uploads/{ID}", opening)[0] == 200
    assert victim.http("PUT", f"/uploads/{ID}/parts/0", b"x")[0] == 200
    of_rule = {"run": put(fleet, "/schedules/always", selector="{}", continuous=True), "labels": {}}
    assert liar.http("PUT", f"/uploads/{ID}", opening | of_rule)[0] == 403
    assert liar.http("PUT", f"/uploads/{ID}/parts/0", b"y")[0] == 404
    assert liar.http("POST", f"/uploads/{ID}/completion")[0] == 404
    assert victim.http("POST", f"/uploads/{ID}/completion")[0] == 200
    assert liar.http("PUT", f"/uploads/{ID}", opening | of_rule)[0] == 403
    assert fleet.run("get", ID, "-o", "-").stdout == "x"


def test_a_host_cannot_fire_for_another(fleet):
    victim, liar = Impostor(fleet, "web-1"), Impostor(fleet, "web-2")
    rule = put(fleet, "/triggers/stalls", selector="service=orders", when=["gc-pause>1s"])
    victim.poll(firing(ID, rule, "taken", service="orders"))
    liar.poll(firing(ID, rule, "suppressed", service="orders"))
    fleet.collector.wait_for_log("belongs to another host")

    put(fleet, "/triggers/narrow", selector="host=web-1", when=["gc-pause>1s"])
    narrow = fleet.sql(f"SELECT id FROM rule WHERE id <> '{rule}'")
    liar.poll(firing(OTHER_ID, narrow, "taken", host="web-1"))
    fleet.collector.wait_for_log("given no rule for that process")
    heard = "SELECT firing.id, name, taken FROM firing JOIN host ON host.id = host_id"
    assert fleet.sql(heard) == f"{ID}|web-1|t"


def test_a_profile_or_trace_is_stored_under_the_host_that_sent_it(fleet):
    victim, liar = Impostor(fleet, "web-1"), Impostor(fleet, "web-2")
    rule = put(fleet, "/schedules/always", selector="{}", continuous=True)
    claimed = {"host": "web-1", "service": "orders"}
    origin = {"format": "nettrace", "duration_ns": 10**9, "labels": claimed | {"team": "theirs"}}
    profile = message((1, json.dumps(origin)), (2, message((1, "samples"))), (19, "{}"))
    pack = ["zstd", f"--stream-size={len(profile)}"]
    packed = subprocess.run(pack, input=profile, capture_output=True, check=True).stdout

    def send(host, id, run=rule):
        line = json.dumps({"run": run, "labels": claimed}).encode() + b"\n"
        return host.http("PUT", f"/profiles/{id}", line + packed)[0]

    assert (send(victim, ID), send(liar, ID), send(liar, OTHER_ID)) == (200, 403, 200)
    trace, third = (ROOT / "deploy/sample/orders.nettrace.zst").read_bytes(), "c" * 20
    opening = {"bytes": len(trace), "sha256": hashlib.sha256(trace).hexdigest(), "run": rule}
    liar.http("PUT", f"/uploads/{third}", opening | {"labels": claimed})
    liar.http("PUT", f"/uploads/{third}/parts/0", trace)
    assert liar.http("POST", f"/uploads/{third}/completion")[0] == 200
    wait_until(lambda: not fleet.sql("SELECT id FROM capture WHERE state = 'ingesting'"), "ingest")
    stored = fleet.sql("SELECT labels ->> 'host', labels ? 'team' FROM capture ORDER BY id")
    assert stored.split() == ["web-1|f", "web-2|f", "web-2|f"]

    put(fleet, "/schedules/narrow", selector="host=web-1", continuous=True)
    assert send(liar, "d" * 20, fleet.sql(f"SELECT id FROM rule WHERE id <> '{rule}'")) == 403
