"""Secrets stay out of logs, messages, metrics and the process list, also when things fail."""

import json
import subprocess
from pathlib import Path

import bucket
import pytest
import webhooks
from fleet import Fleet
from impostor import Impostor, firing
from product import COLLECTOR, environment

PASSWORD = "Hush4hush"


def command_line(pid):
    return Path(f"/proc/{pid}/cmdline").read_text()


def test_no_secret_shows_when_all_that_use_one_fail(database, tmp_path, cleanup, hook):
    (tmp_path / "minio").mkdir()
    minio = bucket.Minio(tmp_path / "minio")
    cleanup.callback(minio.kill)
    place = f"s3://{minio.create_bucket()}"
    fleet = Fleet(database, tmp_path, cleanup, env=minio.env(), artefacts=place)
    fleet.collector.stop()
    fleet.collector.command[2] += f" password={PASSWORD}"
    fleet.collector.start()
    assert "password was on the command line" in fleet.collector.log()
    agent, host = fleet.add_agent("web-1"), Impostor(fleet, "web-2")
    link = fleet.report("link", fleet.import_stacks("main 1\n"))["url"]

    hook.status = 500
    hook.may_answer.set()
    trigger = {"kind": "cpu", "selector": "a=b", "when": ["gc-pause>1s"], "webhook": hook.url}
    fleet.run("config", "apply", "-", input=json.dumps({"triggers": {"t": trigger}}))
    host.poll(firing("a" * 20, fleet.sql("SELECT id FROM rule"), "taken", a="b"))
    fleet.sql("UPDATE firing SET reason = 'it failed'")  # so that no capture is waited for
    fleet.collector.wait_for_log("webhook failed")
    minio.kill()
    status, problem = fleet.http("GET", link, token=None)
    assert status == 503

    seen = [fleet.collector.log(), agent.log(), json.dumps(problem)]
    seen += [command_line(fleet.collector.pid), command_line(agent.pid)]
    seen.append(fleet.http("GET", "/metrics")[1].decode())
    seen.append(fleet.run("trigger", "show", "t", "--json", token=fleet.new_token("ci")).stdout)
    seen.append(fleet.run("audit", "--json").stdout)
    credential = json.loads((agent.data / "credential.json").read_text())["credential"]
    tokens = (fleet.token, fleet.join_token, credential, host.credential)
    keys = (PASSWORD, bucket.SECRET, webhooks.SECRET, link[-20:], host.channel["to_agent"])
    for secret in (*keys, *(token[3:20] for token in tokens)):
        assert secret not in "".join(seen)


@pytest.mark.parametrize(
    "dsn",
    [
        f"postgresql://user:{PASSWORD}@/name?host=/nowhere",
        f"postgresql://user:a@{PASSWORD}@127.0.0.1/name",
        f"postgresql://127.0.0.1:{PASSWORD}/a@127.0.0.1/name",
        f"postgresql://user:{PASSWORD}%zz@127.0.0.1/name",
        f"host=/nowhere password=a {PASSWORD}",
    ],
)
def test_an_error_quotes_no_part_of_the_database_password(dsn):
    command = [COLLECTOR, "init", "--database", dsn]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert "valid DSN" in done.stderr or "cannot reach the database" in done.stderr
    assert PASSWORD not in done.stderr
