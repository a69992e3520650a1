#!/usr/bin/python3
"""usage: tests/system/fault_run.py SEED COUNT

Injects COUNT faults, one or two at a time, into a fleet that is capturing and importing, and then
checks that nothing was lost. The seed decides the faults; their timing is the machine's. It needs
root, `minio` on PATH, and the build of tests/run, or the one that FLEETPROF_BUILD names.
"""

import collections
import concurrent.futures
import contextlib
import hashlib
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from faults import FAULTS, World
from product import CLI, COLLECTOR, environment, wait_until

LONGEST_FAULT_S = 2
SETTLING_S = 300
CAPTURES = (("cpu", "--duration=1s"), ("gc", "--duration=2s"), ("heap", "--yes"))


class Users:
    """They start jobs and import files all the time, and note what the fleet acknowledged."""

    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.jobs, self.hashes = [], {}
        self.leaving = threading.Event()

    def ask(self, *words, sent=None):
        env = environment(**self.world.fleet.env())
        done = subprocess.run([CLI, *words, "--json"], env=env, input=sent, capture_output=True)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout or "{}")

    def capture(self):
        kinds = itertools.cycle(CAPTURES)
        while not self.leaving.wait(2):
            kind, option = next(kinds)
            if job := self.ask("capture", kind, self.world.selector, option, "--detach").get("job"):
                self.jobs.append(job)

    def import_files(self):
        while not self.leaving.wait(1):
            repeats = self.random.choice((1, 1, 1, 1, 1, 1, 1, 4500))  # the last has two parts
            data = f"main;{self.random.randbytes(1000).hex()} 1\n".encode() * repeats
            for capture in self.ask("import", "-", sent=data).get("captures", []):
                if capture.get("id") and capture.get("state") == "done":
                    self.hashes[capture["id"]] = hashlib.sha256(data).hexdigest()

    @contextlib.contextmanager
    def at_work(self):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            tasks = [pool.submit(self.capture), pool.submit(self.import_files)]
            try:
                yield
            finally:
                self.leaving.set()
        for task in tasks:
            task.result()


def inject(world, seed, count):
    """Every kind comes once before any comes again."""
    chance, injected = random.Random(seed), collections.Counter()
    order = [fault for _ in range(count) for fault in chance.sample(FAULTS, len(FAULTS))][:count]
    while order:
        pair = order[:2] if chance.random() < 0.5 and may_overlap(*order[:2]) else order[:1]
        del order[: len(pair)]
        with contextlib.ExitStack() as faults:
            for fault in pair:
                faults.enter_context(fault(world, chance.choice))
                injected[fault.__name__] += 1
            time.sleep(chance.uniform(0, LONGEST_FAULT_S))
        time.sleep(chance.uniform(0, LONGEST_FAULT_S))
    return injected


def may_overlap(first, second=None):
    """The second ends first. Workers need a sound fleet, and so does a server that starts."""
    starts_nothing = ("killed_agent", "partition", "clock_jump")
    return second not in (None, first) and second.__name__ in starts_nothing


def settle(world):
    fleet = world.fleet
    fleet.run("schedule", "rm", "often")
    stuck = """SELECT 'run ' || id || ' ' || state FROM run WHERE active
                UNION ALL SELECT 'ingest ' || id FROM capture WHERE state = 'ingesting'
                UNION ALL SELECT 'doomed ' || id FROM doomed_artefact"""

    def unfinished():
        spooled = [path.name for agent in world.agents for path in agent.spool.iterdir()]
        return fleet.sql(stuck).splitlines() + spooled

    with contextlib.suppress(AssertionError):
        wait_until(lambda: not unfinished(), "the fleet to settle", SETTLING_S)
    assert not unfinished(), f"stuck: {unfinished()}"
    # What a killed client began is kept for a day.
    fleet.sql("UPDATE upload SET updated_at = now() - interval '2 days'")
    wait_until(lambda: fleet.sql("SELECT count(*) FROM upload") == "0", "stale uploads to go")


def verify(world, users):
    fleet = world.fleet
    where = ("--database", fleet.dsn, "--artefacts", fleet.artefacts)
    checked = subprocess.run(
        [COLLECTOR, "check", *where, "--hashes"], env=environment(**world.minio.env())
    )
    assert checked.returncode == 0, "the database and the store differ"
    stored = dict(row.split("|") for row in fleet.sql("SELECT id, sha256 FROM capture").split())
    assert users.hashes and users.hashes.items() <= stored.items(), "an import was lost"
    files = {
        key.rpartition("/")[2] for key in world.minio.keys(world.bucket) if "/owner/" not in key
    }
    assert files == set(stored), f"orphaned or missing: {files ^ set(stored)}"

    assert users.jobs and set(users.jobs) <= set(fleet.sql("SELECT id FROM job").split())
    for complaint, rows in {
        "ran twice": """SELECT job_id FROM capture WHERE job_id IS NOT NULL
                         GROUP BY job_id, labels ->> 'host' HAVING count(*) > 1""",
        "acknowledged, and lost": """SELECT id FROM run WHERE state = 'uploaded'
                                        AND id NOT IN (SELECT coalesce(run_id, '') FROM capture)""",
        # A killed agent or a full spool can cut a heap snapshot, which must then fail.
        "stored, and never read": """SELECT id, error FROM capture WHERE state = 'failed'
                                        AND error NOT LIKE '%heap snapshot is incomplete%'""",
    }.items():
        assert fleet.sql(rows) == "", f"{complaint}: {fleet.sql(rows)}"

    for app in world.apps:
        assert app.responds(), "a target is paused"
        wait_until(lambda app=app: not app.is_traced(), "every session to end")
    fleet.wait_for_processes(world.selector, len(world.apps))
    last = fleet.report("capture", "cpu", world.selector, "--duration=1s")
    assert [row["state"] for row in last["captures"]] == ["done"] * len(world.apps)


def main(seed, count):
    directory = Path(tempfile.mkdtemp(prefix="faults-", dir="/tmp"))
    print("the logs stay in", directory, "if it fails", flush=True)
    with contextlib.ExitStack() as stack:
        world = World(directory, stack)
        world.fleet.run(
            "schedule", "set", "often", "gc", world.selector, "--every=10s", "--duration=1s"
        )
        users = Users(world, seed)
        with users.at_work():
            injected = inject(world, seed, count)
        settle(world)
        states = world.fleet.sql("SELECT state, count(*) FROM run GROUP BY 1 ORDER BY 1").split()
        print(f"faults: {dict(injected)}\nimports: {len(users.hashes)}, runs: {states}", flush=True)
        verify(world, users)
    shutil.rmtree(directory)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if "FLEETPROF_FAULTS_INSIDE" not in os.environ:
        command = ["unshare", "--net", "--mount", sys.executable, *sys.argv]
        os.execvpe("unshare", command, os.environ | {"FLEETPROF_FAULTS_INSIDE": "1"})
    main(*map(int, sys.argv[1:]))
