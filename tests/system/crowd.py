"""Many simulated agents (tests/bench/simulator.c), spread over as many processes as they need."""

import contextlib
import itertools
import json
import subprocess
from collections import Counter

from product import environment

AGENTS_PER_PROCESS = 500
SELECTOR = "fleet=simulated"
SAMPLES = 1200


class Crowd:
    def __init__(self, processes):
        self.processes = processes

    def counts(self):
        """connected, links (so far), recording, uploaded, refused and uploaded_bytes."""
        for process in self.processes:
            print(file=process.stdin, flush=True)
        total = Counter()
        for process in self.processes:
            total.update(json.loads(process.stdout.readline()))
        return total


@contextlib.contextmanager
def simulate(program, fleet, agents, recordings, period_s, rounds, **env):
    """Once it has a continuous schedule, each agent uploads `rounds` profiles, a period apart."""
    join_token = fleet.http("POST", "/api/v1/tokens", {"name": "crowd", "role": "agent"})[1][
        "token"
    ]
    env = environment(FLEETPROF_JOIN_TOKEN=join_token, **env)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        processes = []
        for first, path in zip(range(0, agents, AGENTS_PER_PROCESS), itertools.cycle(recordings)):
            count = min(agents - first, AGENTS_PER_PROCESS)
            words = [program, fleet.url, first, count, path, period_s * 1000, rounds]
            processes.append(
                stack.enter_context(subprocess.Popen(map(str, words), env=env, **pipes))
            )
        yield Crowd(processes)
    assert [process.returncode for process in processes] == [0] * len(processes)


def start_job(fleet):
    asked = {"kind": "cpu", "selector": SELECTOR, "options": {"duration": "10m"}}
    status, job = fleet.http("POST", "/api/v1/jobs", asked)
    assert status == 201, job
    return job["job"]


def runs_in(fleet, state):
    return int(fleet.sql(f"SELECT count(*) FROM run WHERE active AND state = '{state}'"))


def profile_continuously(fleet):
    asked = {"kind": "cpu", "selector": SELECTOR, "continuous": True}
    status, schedule = fleet.http("PUT", "/api/v1/schedules/always", asked)
    assert status in (200, 201), schedule
