"""Metrics, logs, back-pressure and stopping."""

import concurrent.futures
import contextlib
import json
import os
import re
import signal
import socket

from fleet import Fleet
from loopback import fetch
from product import ROOT, wait_until
from prometheus_client.parser import text_string_to_metric_families

TOP = "/api/v1/views/top?source=service%3Dorders"


def get(url, token=None):
    status, headers, content = fetch(url, token=token)
    return status, headers, content.decode()


def metrics(url):
    families = text_string_to_metric_families(get(f"{url}/metrics")[2])
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def wait_for_metric(url, *key, value):
    wait_until(lambda: metrics(url).get(key) == value, f"{key} to be {value}")


def test_both_programs_have_the_documented_metrics(fleet):
    agent = fleet.add_agent("web-1", "--metrics-listen=127.0.0.1:0")
    address = re.search(r"serving metrics address=(\S+)", agent.log())[1]
    agents = f"http://{address}"
    app = fleet.add_app("light")
    fleet.wait_for_processes(app.selector)
    fleet.run("capture", "cpu", app.selector, "--duration=1s")
    assert fleet.http("GET", "/api/v1/captures/secret-name")[0] == 404

    wait_for_metric(fleet.url, "fleetprof_hosts_online", value=1)
    wait_for_metric(agents, "fleetprof_agent_uploads_total", "stored", value=1)
    found = metrics(fleet.url)
    assert found["fleetprof_http_requests_total", "/api/v1/captures/{id}", "404"] == 1
    assert "secret-name" not in str(found) and "web-1" not in str(found)
    documented = re.findall(r"`(fleetprof_\w+)", (ROOT / "docs/operating.md").read_text())
    served = {key[0] for key in found | metrics(agents) if key[0].startswith("fleetprof_")}
    assert served == set(documented)

    host, port = address.split(":")
    with socket.create_connection((host, port)) as junk, socket.create_connection((host, port)):
        junk.sendall(b"\0" * 20000)
        assert [get(agents + path)[0] for path in ("/readyz", "/metricsx")] == [200, 404]
    fleet.collector.stop()
    wait_until(lambda: get(f"{agents}/readyz")[0] == 503, "the agent to notice", timeout=120)
    assert get(f"{agents}/healthz")[0] == 200


def test_logs_can_be_json(fleet):
    agent = fleet.add_agent("web-1", "--log-format=json")
    (line,) = (row for row in map(json.loads, agent.log().splitlines()) if "url" in row)
    assert (line["level"], line["message"], line["url"]) == ("info", "connected", fleet.url)


def test_stuck_queries_starve_neither_dispatch_nor_ingest(fleet):
    fleet.import_stacks("main;a 1\n", service="orders")
    fleet.add_agent("web-1")
    app = fleet.add_app("light")
    fleet.wait_for_processes(app.selector)
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with concurrent.futures.ThreadPoolExecutor(12) as pool, fleet.holding("LOCK preset"):
        lists = [pool.submit(get, f"{fleet.url}/api/v1/presets", fleet.token) for _ in range(12)]
        wait_until(lambda: fleet.sql(waiting) == "12", "the lists to take their connections")
        fleet.sql(
            """WITH new AS (INSERT INTO job (kind, selector, settings, created_by)
                            VALUES ('cpu', '{}', '{"duration": "1s"}', 'test') RETURNING id)
               INSERT INTO run (job_id, host_id, pid, start_ticks, labels, state)
               SELECT new.id, host_id, pid, start_ticks, labels, 'pending'"""
            f" FROM new, process WHERE pid = {app.pid}"
        )
        done = "SELECT count(*) FROM capture WHERE state = 'done'"
        wait_until(lambda: fleet.sql(done) == "2", "dispatch, upload and ingest")
        assert not any(answer.done() for answer in lists)
    assert {answer.result()[0] for answer in lists} == {200}


def test_views_queue_up_to_a_limit(fleet):
    fleet.import_stacks("main;a 1\n", service="orders")
    with concurrent.futures.ThreadPoolExecutor(40) as pool:
        with fleet.holding("LOCK profile"):
            views = [pool.submit(get, fleet.url + TOP, fleet.token) for _ in range(40)]
            wait_for_metric(fleet.url, "fleetprof_lane_requests", "views", value=40)
            status, headers, body = get(fleet.url + TOP, fleet.token)
            assert (status, headers["Retry-After"]) == (503, "5") and "too many views" in body
        assert {view.result()[0] for view in views} == {200}


def test_limits_on_time_and_connections(database, tmp_path, cleanup):
    fleet = Fleet(database, tmp_path, cleanup, "--query-timeout=2s", "--max-connections=5")
    with fleet.holding("LOCK audit"):
        assert "longer than the limit of 2s" in fleet.run("audit", status=1).stderr
    fleet.run("audit")

    host, port = fleet.url.removeprefix("http://").split(":")
    with contextlib.ExitStack() as idle:
        for _ in range(5):
            idle.enter_context(socket.create_connection((host, port)))
        status, headers, body = get(f"{fleet.url}/api/v1/hosts", fleet.token)
        assert (status, headers["Retry-After"]) == (503, "5") and "connections" in body
        assert get(f"{fleet.url}/readyz")[0] == 200
    wait_until(lambda: fleet.http("GET", "/api/v1/hosts")[0] == 200, "room")


def test_a_stopping_collector_finishes_what_it_has_begun(fleet):
    fleet.import_stacks("main;a 1\n", service="orders")
    host, port = fleet.url.removeprefix("http://").split(":")

    def refuses():
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) != 0

    with concurrent.futures.ThreadPoolExecutor() as pool:
        with fleet.holding("LOCK profile"):
            view = pool.submit(get, fleet.url + TOP, fleet.token)
            wait_for_metric(fleet.url, "fleetprof_lane_requests", "views", value=1)
            os.kill(fleet.collector.pid, signal.SIGTERM)
            wait_until(refuses, "the port to close")
        assert json.loads(view.result()[2])["total"] == 1
    assert fleet.collector.wait() == 0
