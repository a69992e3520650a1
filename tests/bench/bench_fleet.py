"""What 1,000 and 10,000 simulated agents cost one collector, over TLS and with fsync."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import crowd as crowd_module
import fleet as fleet_module
from loopback import make_certificate
from measure import MEGABYTE, built
from procfs import peak_bytes
from servers import postgres_cpu_seconds, servers_cpu_seconds
from shop import cpu_seconds, recording

SIZES = [1_000, 10_000]
STARTS = 8
PERIOD_S = 60
ROUNDS = 2
QUERY_EVERY_S = 5
SETTLING_S = 5  # in which the collector counts its fleet
PATIENCE_S = 240
MEGABYTES_TARGET = 300
JOB_SECONDS_TARGET = 5
CPU_MS_TARGET = 6  # at the largest size; fewer agents share the costs that a collector has anyway


def seconds_until(condition: Callable[[], bool], what: str) -> float:
    start = time.monotonic()
    while not condition():
        assert time.monotonic() - start < PATIENCE_S, f"timed out waiting for {what}"
        time.sleep(0.25)
    return time.monotonic() - start


def peak_megabytes(fleet: Any) -> float:
    return float(peak_bytes(fleet.collector.pid) / MEGABYTE)


def start_fleet(scratch: Path, stack: contextlib.ExitStack) -> tuple[Any, Path]:
    certificate, key = make_certificate(scratch)
    database = stack.enter_context(fleet_module.run_database(durable=True))
    fleet = fleet_module.Fleet(
        database, scratch, stack, "--tls-cert", certificate, "--tls-key", key
    )
    fleet.trust(certificate)
    return fleet, certificate


def measure_job(fleet: Any, crowd: Any, agents: int) -> bool:
    start, before = time.monotonic(), servers_cpu_seconds(fleet)
    job = crowd_module.start_job(fleet)
    seconds_until(lambda: crowd_module.runs_in(fleet, "recording") == agents, "the job")
    seconds, cpu = time.monotonic() - start, servers_cpu_seconds(fleet) - before
    print(f"  all took a job in {seconds:.1f} s (target {JOB_SECONDS_TARGET}), {cpu:.1f} s CPU")
    assert fleet.http("POST", f"/api/v1/jobs/{job}/abort")[0] == 200
    seconds_until(lambda: crowd.counts()["recording"] == 0, "the abort")
    return seconds <= JOB_SECONDS_TARGET


def measure_restart(fleet: Any, crowd: Any, agents: int) -> None:
    links = crowd.counts()["links"]
    fleet.collector.kill()
    fleet.collector.start()
    before = servers_cpu_seconds(fleet)

    def all_are_back() -> bool:
        counts = crowd.counts()
        return counts["connected"] == agents and counts["links"] >= links + agents

    seconds = seconds_until(all_are_back, "the agents' return")
    cpu = servers_cpu_seconds(fleet) - before
    print(f"  all back {seconds:.1f} s after a SIGKILL and restart, {cpu:.1f} s CPU")


def top(fleet: Any, selector: str) -> dict[str, Any] | None:
    status, report = fleet.http("GET", f"/api/v1/views/top?source={selector}")
    assert status in (200, 404), report
    return report if status == 200 else None


def measure_ingest(fleet: Any, crowd: Any, agents: int) -> bool:
    profiles, links = agents * ROUNDS, crowd.counts()["links"]
    start, waits = time.monotonic(), []
    before = cpu_seconds(fleet.collector.pid), postgres_cpu_seconds(fleet)
    crowd_module.profile_continuously(fleet)
    while time.monotonic() - start < ROUNDS * PERIOD_S or crowd.counts()["uploaded"] < profiles:
        assert time.monotonic() - start < PATIENCE_S, crowd.counts()
        asked = time.monotonic()
        if top(fleet, "service=shop-7"):
            waits.append(time.monotonic() - asked)
        time.sleep(QUERY_EVERY_S - (time.monotonic() - start) % QUERY_EVERY_S)
    seconds = time.monotonic() - start
    collector = (cpu_seconds(fleet.collector.pid) - before[0]) * 1000 / profiles
    postgres = (postgres_cpu_seconds(fleet) - before[1]) * 1000 / profiles

    counts, whole = crowd.counts(), top(fleet, crowd_module.SELECTOR)
    assert whole and whole["captures"] == profiles
    assert round(whole["samples"]) == profiles * crowd_module.SAMPLES
    kilobytes = counts["uploaded_bytes"] / profiles / 1000
    print(f"  {profiles:,} profiles of {kilobytes:.0f} kB in {seconds:.0f} s")
    print(f"  {counts['refused']} attempts refused, {counts['links'] - links} links lost")
    print(f"  {collector + postgres:.2f} ms CPU each (target {CPU_MS_TARGET} at {SIZES[-1]:,})")
    print(f"  of which the collector {collector:.2f} and PostgreSQL {postgres:.2f}")
    print(f"  top meanwhile: median {statistics.median(waits):.2f} s, most {max(waits):.2f} s")
    return agents < SIZES[-1] or collector + postgres <= CPU_MS_TARGET


def measure(agents: int) -> bool:
    print(f"fleet of {agents:,}:", flush=True)
    recordings = [recording("kernel", start) for start in range(STARTS)]
    with contextlib.ExitStack() as stack:
        fleet, certificate = start_fleet(
            Path(stack.enter_context(tempfile.TemporaryDirectory())), stack
        )
        program = built("simulator")
        crowd = stack.enter_context(
            crowd_module.simulate(
                program, fleet, agents, recordings, PERIOD_S, ROUNDS, FLEETPROF_CA_FILE=certificate
            )
        )
        seconds = seconds_until(lambda: crowd.counts()["connected"] == agents, "the agents")
        print(f"  enrolled and connected in {seconds:.1f} s; peak {peak_megabytes(fleet):.0f} MB")
        time.sleep(SETTLING_S)
        quick = measure_job(fleet, crowd, agents)
        peak = peak_megabytes(fleet)
        measure_restart(fleet, crowd, agents)
        time.sleep(SETTLING_S)
        cheap = measure_ingest(fleet, crowd, agents)
        later = peak_megabytes(fleet)
        print(f"  peak {peak:.0f} MB with the job, {later:.0f} since (target {MEGABYTES_TARGET})")
        return quick and cheap and max(peak, later) < MEGABYTES_TARGET


def run(agents: str | None = None) -> bool:
    return min([measure(size) for size in ([int(agents)] if agents else SIZES)])
