"""Many agents at once, and what the collector does when it cannot keep up."""

import json
import subprocess

import crowd as crowd_module
from loopback import fetch
from product import AGENT, CLI, ROOT, environment, wait_until

SIMULATOR = AGENT.parents[1] / "tests/bench/simulator"
SAMPLE = ROOT / "deploy/sample/orders.nettrace.zst"
AGENTS = 30
ROUNDS = 2
FULL_QUEUE = 1000


def test_a_crowd_takes_a_job_returns_after_a_crash_and_loses_no_profile(fleet):
    with crowd_module.simulate(SIMULATOR, fleet, AGENTS, [SAMPLE], 1, ROUNDS) as crowd:
        wait_until(lambda: crowd.counts()["connected"] == AGENTS, "the agents")
        assert len(fleet.report("ps", crowd_module.SELECTOR)["processes"]) == AGENTS
        job = crowd_module.start_job(fleet)
        wait_until(lambda: crowd_module.runs_in(fleet, "recording") == AGENTS, "the job")

        fleet.run("retention", "set", "newest", "service=shop-3", "--keep-last", "1")
        crowd_module.profile_continuously(fleet)
        wait_until(lambda: crowd.counts()["uploaded"], "a profile")
        fleet.collector.kill()
        fleet.collector.start()
        wait_until(lambda: crowd.counts()["links"] >= 2 * AGENTS, "the agents' return")
        wait_until(lambda: crowd.counts()["uploaded"] == AGENTS * ROUNDS, "the profiles")

        fleet.run("job", "abort", job)
        wait_until(lambda: crowd.counts()["recording"] == 0, "the abort")

    top = fleet.report("top", crowd_module.SELECTOR)
    assert top["captures"] == AGENTS * ROUNDS
    assert int(top["samples"] / top["captures"] + 1e-6) == crowd_module.SAMPLES
    assert fleet.stored_files() == []
    fates = "SELECT why, count(*) FROM capture GROUP BY why ORDER BY why"
    others = (AGENTS - 1) * ROUNDS
    assert fleet.sql(fates).splitlines() == [
        "keep-last newest|1",
        f"rule default|{others}",
        "rule newest|1",
    ]


def test_a_poll_that_the_database_refuses_costs_no_other_agent_its_link(fleet):
    fleet.sql("ALTER TABLE process ADD CHECK (labels ->> 'host' <> 'web-00007')")
    with crowd_module.simulate(SIMULATOR, fleet, AGENTS, [SAMPLE], 1, 0) as crowd:
        wait_until(lambda: crowd.counts()["connected"] == AGENTS - 1, "the other agents")
        fleet.collector.wait_for_log("poll refused")
    refusals = [line for line in fleet.collector.log().splitlines() if "poll refused" in line]
    host = fleet.sql("SELECT id FROM host WHERE name = 'web-00007'")
    assert all(f"host_id={host} polls=1 " in line for line in refusals)


def put(fleet, path, body, token):
    status, headers, content = fetch(f"{fleet.url}/api/v1{path}", "PUT", body, token)
    return status, headers["Retry-After"], json.loads(content)["detail"]


def test_a_full_ingest_queue_makes_an_import_wait(fleet, tmp_path):
    fleet.sql(
        "ALTER TABLE capture ADD CHECK (attempts = 0 OR id NOT LIKE 'held%');"  # nobody reads them
        "INSERT INTO capture (id, owner, kind, labels, started_at, bytes, sha256)"
        " SELECT 'held' || n, '', 'cpu', '{}', now(), 1, ''"
        f" FROM generate_series(1, {FULL_QUEUE}) AS n"
    )
    opening = json.dumps({"bytes": 1, "sha256": "0" * 64}).encode()
    status, retry_after, detail = put(fleet, f"/uploads/{'a' * 20}", opening, fleet.token)
    assert (status, retry_after) == (503, "5") and "waiting to be read" in detail

    stacks = tmp_path / "stacks.folded"
    stacks.write_text("main;work 7\n")
    command = [CLI, "import", stacks, "--label", "service=patient"]
    env = environment(**fleet.env())
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as importing:
        assert "will retry" in importing.stderr.readline()
        fleet.sql("DELETE FROM capture")
        importing.communicate()
    assert importing.returncode == 0
    assert fleet.report("top", "service=patient")["total"] == 7


def test_a_bad_profile_is_refused(fleet):
    crowd_module.profile_continuously(fleet)
    enrolled = fleet.http("POST", "/api/v1/enrolments", {"host": "h"}, fleet.new_token("agent"))[1]
    rule = fleet.sql("SELECT id FROM rule")

    def send(content, **labels):
        line = json.dumps({"run": rule, "labels": labels}).encode() + b"\n"
        return put(fleet, f"/profiles/{'a' * 20}", line + content, enrolled["credential"])[::2]

    frame_of = b"\x28\xb5\x2f\xfd\xa0"  # zstd's magic, and a header that gives a size
    assert send(b"junk", fleet="other")[0] == 403
    assert send(b"junk", fleet="simulated") == (422, "it is not a packed profile")
    assert send(frame_of + (1 << 30).to_bytes(4, "little"), fleet="simulated")[0] == 413
    assert "damaged" in send(frame_of + (100).to_bytes(4, "little"), fleet="simulated")[1]
    assert put(fleet, f"/profiles/{'a' * 20}", b"", enrolled["credential"])[0] == 400
    assert fleet.sql("SELECT count(*) FROM capture") == "0"


def test_an_agent_sends_profiles_and_falls_back_on_whole_traces(fleet):
    agent = fleet.add_agent("one")
    app = fleet.add_app("spin")
    quick = ("--continuous", "--duration", "1s", "--budget", "100%")
    fleet.run("schedule", "set", "always", "cpu", app.selector, *quick)
    stored = "SELECT count(*) FROM capture WHERE state = 'done' AND attempts {} 0"
    wait_until(lambda: fleet.sql(stored.format("=")) != "0", "a profile that needed no worker")
    assert "trace whole" not in agent.log()

    fleet.sql("ALTER TABLE capture ADD CHECK (attempts > 0 OR state = 'ingesting') NOT VALID")
    wait_until(lambda: fleet.sql(stored.format(">")) != "0", "a profile that a worker read")
    assert "trace whole" in agent.log()
