"""The web console's frame, sessions and defences, and its pages Fleet and Settings."""

import http.client
import json
import re
import ssl
import urllib.parse
from pathlib import Path

import pytest
from console import run_in_browser
from fleet import Daemon, unique_service
from loopback import make_certificate
from product import CLI, wait_until

FROM_CONSOLE = {"X-Fleetprof-Console": "1"}
MARKUP = '<img src=x onerror="alert(1)">'


def ask(url, method, path, body=None, **headers):
    """The response, with its body in `.text`. Nothing is added to the headers."""
    address = urllib.parse.urlsplit(url)
    if address.scheme == "https":
        connection = http.client.HTTPSConnection(address.netloc, context=headers.pop("trust"))
    else:
        connection = http.client.HTTPConnection(address.netloc)
    connection.request(method, path, body and json.dumps(body), headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def sign_in(url, token, **headers):
    """The Set-Cookie header."""
    response = ask(url, "POST", "/api/v1/session", {"token": token}, **FROM_CONSOLE, **headers)
    assert response.status == 201, response.text
    return response.headers["Set-Cookie"]


def session_of(fleet, token):
    return sign_in(fleet.url, token).partition(";")[0]


def test_every_answer_has_the_defences(fleet):
    for path in ("/", "/console/console.js", "/api/v1/captures", "/nothing"):
        headers = ask(fleet.url, "GET", path).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert not re.search(r"unsafe|\*|http", policy)
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in headers
    assert ask(fleet.url, "GET", "/").text.startswith("<!DOCTYPE html>")
    assert json.loads(ask(fleet.url, "GET", "/", Accept="application/json").text)["api"]


def test_a_session_changes_nothing_for_another_page(fleet):
    cookie = session_of(fleet, fleet.token)

    def set_preset(**headers):
        body = {"kind": "cpu"}
        return ask(fleet.url, "PUT", "/api/v1/presets/mine", body, Cookie=cookie, **headers).status

    assert set_preset() == 403
    for site in ("same-site", "cross-site"):
        elsewhere = {"Sec-Fetch-Site": site, **FROM_CONSOLE}
        assert set_preset(**elsewhere) == 403
        assert ask(fleet.url, "GET", "/api/v1/tokens", Cookie=cookie, **elsewhere).status == 403
    assert ask(fleet.url, "POST", "/api/v1/session", {"token": fleet.token}).status == 403
    assert ask(fleet.url, "DELETE", "/api/v1/session", Cookie=cookie).status == 403
    assert fleet.http("GET", "/api/v1/presets/mine")[0] == 404
    assert set_preset(**FROM_CONSOLE) == 200
    link = ask(fleet.url, "POST", "/api/v1/sign-in-links", Cookie=cookie, **FROM_CONSOLE)
    assert link.status == 403


def test_a_session_ends_with_its_token_or_its_time(fleet):
    def refusal(cookie):
        response = ask(fleet.url, "GET", "/api/v1/identity", Cookie=cookie)
        return response.status == 401 and json.loads(response.text)["detail"]

    names = ("revoked", "expired", "left", "old")
    tokens = {n: fleet.report("token", "create", n, "--role=viewer")["token"] for n in names}
    cookies = {name: session_of(fleet, token) for name, token in tokens.items()}
    assert not any(map(refusal, cookies.values()))
    stored = fleet.sql("SELECT session FROM session")
    assert not any(cookie.partition("=")[2] in stored for cookie in cookies.values())

    fleet.run("token", "revoke", "revoked")
    fleet.sql("UPDATE token SET expires_at = now() WHERE name = 'expired'")
    ask(fleet.url, "DELETE", "/api/v1/session", Cookie=cookies["left"], **FROM_CONSOLE)
    old = "token_id = (SELECT id FROM token WHERE name = 'old')"
    fleet.sql(f"UPDATE session SET expires_at = now() WHERE {old}")
    assert "was revoked" in refusal(cookies["revoked"])
    assert "expired at" in refusal(cookies["expired"])
    assert refusal(cookies["left"]) == refusal(cookies["old"]) == "the session has ended"

    joining = {"token": fleet.new_token("agent")}
    assert ask(fleet.url, "POST", "/api/v1/session", joining, **FROM_CONSOLE).status == 403
    code = fleet.report("console")["url"].rpartition("=")[2]
    assert refusal(f"{cookies['old'].partition('=')[0]}={code}")
    fleet.sql("UPDATE session SET expires_at = now()")
    assert ask(fleet.url, "POST", "/api/v1/session", {"code": code}, **FROM_CONSOLE).status == 401


def test_any_collector_knows_a_session_and_tls_makes_it_secure(fleet, tmp_path, cleanup):
    plain = sign_in(fleet.url, fleet.token)
    assert plain.endswith("; HttpOnly; SameSite=Strict") and fleet.token not in plain
    assert sign_in(fleet.url, fleet.token, Origin="https://proxy.example").endswith("; Secure")

    certificate, key = make_certificate(tmp_path)
    command = [*fleet.collector.command[:5], "--listen=127.0.0.1:0"]
    command += ["--tls-cert", certificate, "--tls-key", key]
    second = Daemon(command, tmp_path / "second.log", "is ready")
    cleanup.callback(second.stop)
    url = re.search(r"url=(\S+)", second.start().log())[1]
    trust = ssl.create_default_context(cafile=certificate)
    assert sign_in(url, fleet.token, trust=trust).endswith("; Secure")
    cookie = plain.partition(";")[0]
    assert ask(url, "GET", "/api/v1/identity", Cookie=cookie, trust=trust).status == 200


def test_up_prints_a_link_that_signs_in_once(tmp_path, cleanup):
    command = [CLI, "up", "--data", tmp_path / "data", "--listen", "127.0.0.1:0"]
    up = Daemon(command, tmp_path / "up.log", "Ctrl-C stops it")
    cleanup.callback(up.stop)
    url, code = re.search(r"(http\S+)/#/sign-in\?code=(\w+)", up.start().log()).groups()
    first, second = (
        ask(url, "POST", "/api/v1/session", {"code": code}, **FROM_CONSOLE) for _ in range(2)
    )
    assert json.loads(first.text)["identity"]["role"] == "admin"
    assert second.status == 401


def test_signing_in(fleet):
    run_in_browser(fleet, "sign-in.test.js")


def test_fleet_and_settings(fleet):
    service = unique_service()
    app = fleet.add_app("light", service=service)
    marked = fleet.add_app("idle", service=f"{service}{MARKUP}")
    fleet.add_agent("gone-1").stop()
    fleet.add_agent("web-1", "--label", f"rack={MARKUP}")
    fleet.wait_for_processes(f"pid={marked.pid}")

    def measured():
        usage = fleet.wait_for_processes(app.selector)[0]["usage"]
        return usage and usage["cpu_percent"] and usage

    rss_bytes = wait_until(measured, "two readings of the app")["rss_bytes"]
    status = Path(f"/proc/{app.pid}/status").read_text()
    assert rss_bytes == pytest.approx(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024, rel=0.5)
    gone, web = fleet.report("hosts")["hosts"]
    assert gone["usage"] is None and 0 < web["usage"]["cpu_percent"] <= 100
    assert rss_bytes < web["usage"]["memory_used_bytes"] < web["usage"]["memory_total_bytes"]

    old = fleet.import_stacks("main;work 3\n", "--time=3d", service=MARKUP, team="old")
    new = fleet.import_stacks("main;work 3\n", service="shop", team="old")
    facts = {"service": service, "markup": MARKUP, "old": old, "new": new}
    run_in_browser(fleet, "fleet-and-settings.test.js", **facts)
