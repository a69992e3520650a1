"""Roles, tokens, enrolment, links, the audit log and TLS."""

import contextlib
import hashlib
import hmac
import http.client
import json
import re
import subprocess
import time
import urllib.parse

import pytest
from fleet import Fleet
from loopback import make_certificate
from product import fleetprof, report, wait_until

STACKS = "main;work 3\n"
API = "/api/v1"


def route_table(fleet):
    """The roles of each method and path; none for a public one."""
    paths = fleet.http("GET", f"{API}/openapi.json", token=None)[1]["paths"]
    return {(m.upper(), p): o["x-roles"] for p, item in paths.items() for m, o in item.items()}


def ask(fleet, method, path, body=None, **headers):
    """The response, with its body in `.text`. The path is sent as it is."""
    with contextlib.closing(http.client.HTTPConnection(fleet.url.partition("://")[2])) as client:
        client.request(method, path, body, {"X-Fleetprof-Console": "1", **headers})
        response = client.getresponse()
        response.text = response.read().decode()
    return response


def test_only_these_routes_are_open_to_others_than_admins(fleet):
    table = route_table(fleet)

    def routes(wanted):
        chosen = (key for key, roles in table.items() if wanted(key[0], roles))
        return {f"{method} {path.removeprefix(API)}" for method, path in chosen}

    assert routes(lambda _, roles: not roles) == {
        *(f"GET /{path}" for path in ("", "console/{name}", "healthz", "readyz", "metrics")),
        *(f"GET /{path}" for path in ("authority", "openapi.json", "downloads/{id}/{ticket}")),
        *(f"{method} /session" for method in ("GET", "POST", "DELETE")),
    }
    uploads = {"PUT /uploads/{id}", "PUT /uploads/{id}/parts/{number}"}
    uploads.add("POST /uploads/{id}/completion")
    assert routes(lambda _, roles: "agent" in roles) == {"POST /enrolments"}
    of_hosts = {"POST /channels", "PUT /profiles/{id}", *uploads}
    assert routes(lambda _, roles: "host" in roles) == of_hosts
    jobs = {f"POST /jobs/{{id}}/{verb}" for verb in ("start", "snapshot", "stop", "abort")}
    of_viewers = {"POST /jobs", "POST /sign-in-links", *jobs}  # jobs need --allow-capture too
    assert routes(lambda method, roles: method != "GET" and "viewer" in roles) == of_viewers
    of_ci = {"PUT /baselines/{name}", "PUT /captures/{id}/note", *uploads}
    of_ci |= {route.replace("/uploads/", "/symbols/") for route in uploads}
    assert routes(lambda _, roles: "ci" in roles and "viewer" not in roles) == of_ci
    assert routes(lambda method, roles: method == "GET" and roles == ["admin"]) == {
        f"GET /{path}" for path in ("tokens", "audit-entries", "config", "captures/{id}/artefact")
    }


def test_every_route_checks_the_role(fleet):
    tokens = {role: fleet.new_token(role) for role in ("viewer", "ci", "admin", "agent")}
    enrolled = fleet.http("POST", f"{API}/enrolments", {"host": "web-1"}, tokens["agent"])[1]
    tokens["host"] = enrolled["credential"]
    callers = [(role, {"Authorization": f"Bearer {token}"}) for role, token in tokens.items()]
    for role, token in tokens.items():
        signed_in = ask(fleet, "POST", f"{API}/session", json.dumps({"token": token}))
        assert signed_in.status == (403 if role in ("agent", "host") else 201)
        if signed_in.status == 201:
            callers.append((role, {"Cookie": signed_in.headers["Set-Cookie"].partition(";")[0]}))
    cookie_name, _, session = callers[-1][1]["Cookie"].partition("=")
    strangers = (
        {},
        {"Cookie": f"{cookie_name}={fleet.token}"},
        {"Authorization": f"Bearer {session}"},
    )

    for (method, path), allowed in route_table(fleet).items():
        path = re.sub(r"\{\w+\}", "0", path)
        for headers in strangers if allowed else ():
            assert ask(fleet, method, path, **headers).status == 401, (method, path)
        if allowed and method == "GET":
            assert ask(fleet, "HEAD", path).status == 401, path
        for role, headers in callers if allowed else ():
            answer = ask(fleet, method, path, **headers)
            is_refused = answer.status == 403 and f"has the role {role}" in answer.text
            assert is_refused == (role not in allowed), (role, method, path)
            assert answer.status < 500 and answer.status != 401, (role, method, path, answer.text)


def test_path_and_sql_text_in_any_name_is_refused_or_stays_text(fleet):
    capture = fleet.import_stacks(STACKS)
    admin = {"Authorization": f"Bearer {fleet.token}"}
    fleet.http("PUT", f"{API}/presets/kept", {"kind": "cpu"})
    bodies = {
        "presets": {"kind": "cpu"},
        "schedules": {"kind": "cpu", "selector": "a=b", "every": "1h"},
        "triggers": {"kind": "cpu", "selector": "a=b", "when": ["gc-pause>1s"]},
        "baselines": {"source": f"capture:{capture}"},
        "retention": {"selector": "a=b", "profiles": "1d"},
        "uploads": {"bytes": 1, "sha256": "0" * 64},
    }
    texts = (b"..", b"../../owner", b"x' OR ''='", b"0; DROP TABLE capture", b"%", b"\xff\r\nX: y")
    texts += (b"kept\0", capture.encode() + b"\0")
    for method, path in route_table(fleet):
        body = json.dumps(bodies.get(path.removeprefix(API).split("/")[1], {}))
        for text in texts if "{" in path else ():
            named = re.sub(r"\{\w+\}", urllib.parse.quote(text, safe=""), path)
            answer = ask(fleet, method, named, body if method == "PUT" else None, **admin)
            is_empty_list = path == f"{API}/labels/{{name}}" and '"values":[]' in answer.text
            assert 400 <= answer.status < 500 or is_empty_list, (method, named, answer.text)
            assert "X" not in answer.headers

    join = fleet.new_token("agent")
    for text in (text.decode("latin-1") for text in texts):
        assert fleet.http("POST", f"{API}/tokens", {"name": text, "role": "ci"})[0] == 400
        assert fleet.http("POST", f"{API}/enrolments", {"host": text}, join)[0] == 400
        assert fleet.http("PUT", f"{API}/config", {"presets": {text: {"kind": "cpu"}}})[0] == 400
    for query in ("selector=kind=cpu%00", "selector=kind=`' OR ''='`", "selector=kind=%FF"):
        assert fleet.http("GET", f"{API}/captures?{query.replace(' ', '+')}")[1]["captures"] == []
    assert fleet.http("GET", f"{API}/views/top?%FF=%FF")[0] == 400
    assert fleet.stored_files() == [capture] and fleet.report("top", "{}")["total"] == 3
    assert fleet.http("GET", f"{API}/presets/kept")[0] == 200


def test_a_stranger_cannot_make_the_collector_hold_a_large_body(fleet):
    assert ask(fleet, "POST", f"{API}/session", **{"Content-Length": "20000"}).status == 413


def test_roles_do_what_the_manual_says(fleet, tmp_path):
    viewer, ci = fleet.new_token("viewer"), fleet.new_token("ci")
    assert (
        "needs ci or admin" in fleet.run("import", "-", input=STACKS, token=viewer, status=1).stderr
    )
    capture = fleet.report("import", "-", input=STACKS, token=ci)["captures"][0]["id"]
    assert fleet.report("top", f"capture:{capture}", token=viewer)["total"] == 3
    for token in (viewer, ci):
        assert (
            "needs admin"
            in fleet.run("get", capture, "-o", tmp_path / "x", token=token, status=1).stderr
        )
        assert (
            "may not capture"
            in fleet.run("capture", "cpu", "service=x", token=token, status=1).stderr
        )
    assert not list(tmp_path.glob("x*"))
    assert [entry["action"] for entry in fleet.report("audit")["entries"]].count("refused") == 5


def test_a_scoped_token_captures_only_there_and_sees_no_command_lines(fleet):
    allowed, other = fleet.add_app("light"), fleet.add_app("idle")
    fleet.add_agent("web-1")
    fleet.wait_for_processes(allowed.selector)
    fleet.wait_for_processes(other.selector)
    token = fleet.new_token("viewer", "--allow-capture", allowed.selector)
    assert (
        "may capture only"
        in fleet.run("capture", "cpu", other.selector, token=token, status=1).stderr
    )
    tracing = ("capture", "cpu", allowed.selector, "--kernel-events=raw_syscalls:sys_enter")
    assert "only an admin" in fleet.run(*tracing, token=token, status=1).stderr
    fast = ("capture", "cpu", allowed.selector, "--rate=100")
    assert "above 99 Hz" in fleet.run(*fast, token=token, status=1).stderr
    relabel = ("capture", "cpu", allowed.selector, "--label", other.selector)
    assert "cannot be set" in fleet.run(*relabel, token=token, status=2).stderr

    job = fleet.report("capture", "cpu", allowed.selector, "--duration", "1s", token=token)["job"]
    assert "TestApp.dll light" in fleet.run("info", f"job:{job}", "--json").stdout
    assert "TestApp.dll" not in fleet.run("info", f"job:{job}", "--json", token=token).stdout
    profiles = fleet.http("GET", f"/api/v1/profiles?source=job:{job}", token=token)[1]
    assert b"TestApp" in profiles and b"TestApp.dll" not in profiles

    admins = fleet.report("capture", "cpu", other.selector, "--detach")["job"]
    assert "only an admin" in fleet.run("job", "abort", admins, token=token, status=1).stderr


def test_a_bad_token_is_told_apart_by_cause(fleet):
    assert "does not know this token" in fleet.run("hosts", token="fp_wrong", status=1).stderr
    assert "no token has" in fleet.run("hosts", token="a\r\nX: b", status=1).stderr
    token = fleet.report("token", "create", "old", "--role", "viewer", "--expires", "1h")["token"]
    fleet.run("hosts", token=token)
    assert "already" in fleet.run("token", "create", "old", "--role", "ci", status=1).stderr
    fleet.sql("UPDATE token SET expires_at = now() WHERE name = 'old'")
    assert "'old' expired" in fleet.run("hosts", token=token, status=1).stderr
    fleet.run("token", "revoke", "old")
    assert "'old' was revoked" in fleet.run("hosts", token=token, status=1).stderr
    assert [token["name"] for token in fleet.report("token", "list")["tokens"]] == ["admin"]


def test_secrets_are_neither_stored_nor_logged(fleet):
    agent = fleet.add_agent("web-1")
    credential = agent.data / "credential.json"
    assert credential.stat().st_mode & 0o777 == 0o600
    dump = subprocess.check_output([fleet.database.programs / "pg_dump", fleet.dsn], text=True)
    secrets = re.findall(r"fp_\w+", fleet.token + fleet.join_token + " " + credential.read_text())
    assert len(secrets) >= 2
    for secret in secrets:
        assert secret[3:] not in dump + agent.log() + fleet.collector.log()


def test_an_unreachable_collector_is_named(fleet):
    fleet.collector.stop()
    refusal = fleet.run("hosts", status=1).stderr
    assert f"cannot reach the collector at {fleet.url}: Connection refused" in refusal
    assert "no collector is set up" in fleetprof("hosts", status=1).stderr


def test_an_agent_waits_for_its_collector_but_not_with_a_wrong_token(fleet):
    refused = fleet.add_agent("web-1", join_token="fp_wrong", wait=False)
    assert refused.wait() == 1
    assert "join token: the collector does not know this token" in refused.log()

    fleet.collector.stop()
    patient = fleet.add_agent("web-2", wait=False)
    patient.wait_for_log("cannot reach the collector")
    fleet.collector.start()
    patient.wait_for_log("connected")


def test_an_enrolled_agent_outlasts_a_collector_that_does_not_know_it(fleet):
    agent = fleet.add_agent("web-1")
    fleet.collector.stop()
    fleet.sql("UPDATE host SET credential_hash = reverse(credential_hash)")
    fleet.sql("UPDATE token SET hash = reverse(hash) WHERE role = 'agent'")
    fleet.collector.start()
    agent.wait_for_log("does not know this token")
    fleet.sql("UPDATE host SET credential_hash = reverse(credential_hash)")
    wait_until(lambda: agent.log().count("info connected") == 2, "the agent to return")


def test_a_host_is_revoked_alone_and_its_name_cannot_be_taken(fleet, tmp_path):
    first, second = fleet.add_agent("web-1"), fleet.add_agent("web-2")
    impostor = fleet.add_agent("web-2", data=tmp_path / "impostor", wait=False)
    impostor.wait_for_log("another agent is online as the host 'web-2'")
    impostor.stop()

    fleet.run("hosts", "revoke", "web-1")
    assert first.wait() == 1
    assert "'web-1' was revoked" in first.log()
    assert [host["state"] for host in fleet.report("hosts")["hosts"]] == ["revoked", "online"]
    assert second.process.poll() is None
    fleet.add_agent("web-1", join_token=fleet.new_token("agent"))


def test_a_link_needs_no_token_and_ends(fleet):
    capture = fleet.import_stacks(STACKS)
    other = fleet.import_stacks("secret 1\n")
    url = fleet.report("link", capture)["url"]
    assert fleet.http("GET", url, token=None) == (200, STACKS.encode())
    token_id, expires, _ = url.rpartition("/")[2].split("-")
    assert int(expires) - time.time() == pytest.approx(1800, abs=120)

    for altered in (url.replace(capture, other), url.replace(expires, "9" + expires), url[:-1]):
        status, problem = fleet.http("GET", altered, token=None)
        assert (status, problem["detail"]) == (403, "the link is altered or incomplete")

    claim = f"{token_id}-{int(time.time()) - 1}"
    key = fleet.sql("SELECT link_key FROM deployment").encode()
    signature = hmac.new(key, f"download {claim} {capture}".encode(), hashlib.sha256).hexdigest()
    expired = f"{url.rpartition('/')[0]}/{claim}-{signature}"
    assert fleet.http("GET", expired, token=None)[1]["detail"] == "the link has expired"

    fleet.run("token", "revoke", "admin")
    assert fleet.http("GET", url, token=None)[0] == 401


def test_the_audit_log_says_who_did_what(fleet):
    app = fleet.add_app("idle")
    fleet.add_agent("web-1")
    fleet.wait_for_processes(app.selector)
    job = fleet.report("capture", "cpu", app.selector, "--detach")["job"]
    fleet.run("job", "abort", job)
    capture = fleet.import_stacks(STACKS)
    fleet.run("get", capture, "-o", "-")
    fleet.http("GET", fleet.report("link", capture)["url"], token=None)

    entries = fleet.report("audit")["entries"][::-1]
    assert [entry["action"] for entry in entries[:3]] == ["token.create"] * 2 + ["host.enrol"]
    assert [(entry["actor"], entry["action"], entry["subject"]) for entry in entries[3:]] == [
        ("admin", "capture", f"job:{job}"),
        ("admin", "job.abort", f"job:{job}"),
        ("admin", "import", f"capture:{capture}"),
        ("admin", "download", f"capture:{capture}"),
        ("admin", "link", f"capture:{capture}"),
        ("admin", "download", f"capture:{capture}"),
    ]
    assert entries[3]["details"]["selector"] == app.selector


def test_login_saves_a_token_that_goes_to_no_other_collector(fleet, tmp_path):
    home = {"XDG_CONFIG_HOME": tmp_path}
    assert "does not know" in fleetprof("login", fleet.url, input="no", env=home, status=1).stderr
    assert not (tmp_path / "fleetprof").exists()
    assert (
        "as admin"
        in fleetprof("login", fleet.url + "/", input=f"{fleet.token}\r\n", env=home).stdout
    )
    assert (tmp_path / "fleetprof/client.conf").stat().st_mode & 0o777 == 0o600
    assert report("hosts", env=home)["hosts"] == []
    elsewhere = fleetprof("hosts", "--url", fleet.url + "/other", env=home, status=1)
    assert "there is no token" in elsewhere.stderr


def test_a_supplied_certificate_is_verified_in_the_ordinary_way(database, tmp_path, cleanup):
    certificate, key = make_certificate(tmp_path)
    fleet = Fleet(database, tmp_path, cleanup, "--tls-cert", certificate, "--tls-key", key)
    assert fleet.url.startswith("https://")

    assert "cannot trust" in fleet.run("hosts", status=1).stderr
    trusting = fleet.env() | {"FLEETPROF_CA_FILE": certificate}
    fleet.join_token = report("token", "create", "hosts", "--role", "agent", env=trusting)["token"]
    fleet.add_agent("web-1", "--ca-file", certificate)
    wait_until(lambda: report("hosts", env=trusting)["hosts"], "the host")
    wrong_name = ("--url", fleet.url.replace("127.0.0.1", "localhost"))
    assert "cannot trust" in fleetprof("hosts", *wrong_name, env=trusting, status=1).stderr
