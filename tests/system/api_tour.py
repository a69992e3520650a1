"""Calls every route of the HTTP API as a client would, for test_openapi.py to judge.

A new route needs one call here that succeeds; a new view, one row in `tour_views`.
"""

import dataclasses
import hashlib
import http.client
import json
import re
import subprocess
import urllib.parse
import uuid

from dotnet import app_output
from fleet import unique_service
from pdbs import pdb_id
from product import wait_until
from troubled import ailing_site

API = "/api/v1"


@dataclasses.dataclass
class Exchange:
    method: str
    route: str  # as the document spells it, with {name} for a parameter
    query: dict
    body: object
    status: int
    media_type: str
    answer: object


class Client:
    """Keeps each request with its answer."""

    def __init__(self, fleet):
        self.fleet, self.exchanges, self.cookie = fleet, [], ""

    def __call__(self, request, *names, body=None, status=None, token=None, accept="*/*", **query):
        """`request` is like "GET /jobs/{id}"; a path outside the API's root starts with //."""
        method, route = request.split()
        route = route[1:] if route.startswith("//") else API + route
        query = {name.replace("_", "-"): value for name, value in query.items()}
        path = re.sub(r"{\w+}", "{}", route).format(*names)
        headers = {"Authorization": f"Bearer {token or self.fleet.token}", "Accept": accept}
        headers |= {"X-Fleetprof-Console": "1", "Cookie": self.cookie}
        connection = http.client.HTTPConnection(self.fleet.url.partition("://")[2], timeout=120)
        sent = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, f"{path}?{urllib.parse.urlencode(query, True)}", sent, headers)
        response = connection.getresponse()
        answer = response.read()
        connection.close()

        self.cookie = response.getheader("Set-Cookie", self.cookie).partition(";")[0]
        media_type = response.getheader("Content-Type", "").partition(";")[0]
        if media_type.endswith("json"):
            answer = json.loads(answer)
        assert response.status == status or (not status and response.status < 300), (path, answer)
        self.exchanges.append(
            Exchange(method, route, query, body, response.status, media_type, answer)
        )
        return answer

    def wait(self, condition, request, *names, **query):
        def holds():
            answer = self(request, *names, **query)
            return condition(answer) and answer

        return wait_until(holds, f"{request} {names}")

    def finished(self, job):
        return self.wait(lambda seen: seen["state"] != "running", "GET /jobs/{id}", job)

    def upload(self, content, **details):
        name = uuid.uuid4().hex[:20]
        details |= {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        self("PUT /uploads/{id}", name, body=details)
        self("PUT /uploads/{id}/parts/{number}", name, 0, body=content)
        self("POST /uploads/{id}/completion", name)
        self("PUT /uploads/{id}", name, body=details)
        return name


def tour_service(call):
    for path in ("//healthz", "//readyz", "//metrics", "//", "/authority", "/openapi.json"):
        call(f"GET {path}")
    call("GET //", accept="application/json")
    call("GET //console/{name}", "icon.svg")
    call("GET /kinds")
    call("GET /captures/{id}", "0" * 20, status=404)
    call("GET /captures", limit="many", status=400)
    call("GET /captures", token="wrong", status=401)


def tour_access(call):
    limited = {"name": "on-call", "role": "viewer", "expires": "1d", "allow_capture": "a=b"}
    token = call("POST /tokens", body=limited)["token"]
    call("GET /identity")
    call("GET /identity", token=token)
    call("GET /tokens", token=token, status=403)
    call("GET /session")
    call("POST /session", body={"token": token})
    call("GET /session")
    call("DELETE /tokens/{name}", "on-call")
    call("GET /session")
    code = call("POST /sign-in-links")["url"].rpartition("=")[2]
    call("POST /session", body={"code": code})
    call("DELETE /session")
    call("GET /tokens")


def tour_agent(call):
    """What an agent calls, with a stored profile in place of one that it took."""
    join = call("POST /tokens", body={"name": "joining", "role": "agent"})["token"]
    credential = call("POST /enrolments", token=join, body={"host": "spare"})["credential"]
    host = {"version": "1", "labels": {"zone": "a"}, "abilities": []}
    call("POST /channels", token=credential, body=host)

    always = {"kind": "cpu", "selector": "service=spare", "continuous": True}
    call("PUT /schedules/{name}", "spare", body=always)
    rule = call.fleet.sql("SELECT rule_id FROM schedule WHERE name = 'spare'")
    line = json.dumps({"run": rule, "labels": {"service": "spare", "pid": "1"}}).encode()
    profiles = call("GET /profiles", source="schedule=hourly")
    message = profiles[4 : 4 + int.from_bytes(profiles[:4], "little")]
    zstd = ["zstd", f"--stream-size={len(message)}"]
    packed = subprocess.check_output(zstd, input=message)
    call("PUT /profiles/{id}", "1" * 20, token=credential, body=line + b"\n" + packed)
    call("GET /hosts", checks="true")
    call("DELETE /hosts/{name}", "spare")


def tour_imports(call):
    """Six hosts on each of two versions; the newer is slower, and most so on one host."""
    imported = []
    for version, price in (("1", 1000), ("2", 2000)):
        for host in range(6):
            audit = 3000 if (version, host) == ("2", 5) else 500
            stacks = f"main;parse {4000 + host}\nmain;price {price}\nmain;audit {audit}\n"
            labels = {"service": "imported", "version": version, "host": f"h{host}"}
            details = {"kind": "cpu", "time": f"{host + 1}h", "ttl": "9d", "file_name": "a.folded"}
            imported.append(call.upload(stacks.encode(), labels=labels, **details))
    for name in [*imported, call.upload(b"\0no profile")]:
        call.wait(lambda seen: seen["state"] != "ingesting", "GET /captures/{id}", name)
    return imported


def tour_symbols(call):
    pdb = app_output() / "TestApp.pdb"
    content, identity = pdb.read_bytes(), pdb_id(pdb)
    digest = hashlib.sha256(content).hexdigest()
    body = {"name": pdb.name, "bytes": len(content), "sha256": digest, "ttl": "9d"}
    call("PUT /symbols/{id}", identity, body=body)
    call("PUT /symbols/{id}/parts/{number}", identity, 0, body=content)
    call("POST /symbols/{id}/completion", identity, body=body)
    call("PUT /symbols/{id}", identity, body=body)
    call("GET /symbols", name="test")
    call("DELETE /symbols/{id}", identity)


def tour_jobs(call, app):
    """Gives the sources of a trace with every sort of event, and of two heaps."""
    asked = {"kind": "cpu", "selector": app.selector, "labels": {"build": "7"}, "max_targets": 1}
    call("POST /jobs", body={**asked, "dry_run": True})
    call("POST /jobs", body={**asked, "kind": "heap", "dry_run": True})

    options = {"manual": True, "interval": "100ms", "provider": ["clr:GC+Jit+Exception:5"]}
    job = call("POST /jobs", body={**asked, "kind": "timeline", "options": options})["job"]
    for verb, state in ((None, "waiting"), ("start", "recording"), ("snapshot", "done")):
        if verb == "snapshot":
            app.do("queue", "stumble")
            call.wait(lambda seen: seen["captures"][0]["elapsed_ms"] > 900, "GET /jobs/{id}", job)
        if verb:
            call(f"POST /jobs/{{id}}/{verb}", job)
        call.wait(
            lambda seen, state=state: any(row["state"] == state for row in seen["captures"]),
            "GET /jobs/{id}",
            job,
        )
    call("POST /jobs/{id}/stop", job)
    call.finished(job)
    call("POST /jobs/{id}/abort", job)
    call("POST /jobs/abort")

    heaps = []
    for _ in range(2):
        heap = call("POST /jobs", body={**asked, "kind": "heap", "parallel": 1, "ttl": "2d"})
        heaps.append("capture:" + call.finished(heap["job"])["captures"][0]["id"])
    call("GET /jobs")
    return f"job:{job}", heaps


def tour_rules(call, app, webhook):
    """Standing rules, each until it has yielded something."""
    preset = {"kind": "cpu", "options": {"duration": "1s"}, "description": "brief"}
    call("PUT /presets/{name}", "brief", body=preset)
    call("GET /presets/{name}", "brief")
    call("GET /presets")

    matching = {"kind": "brief", "selector": app.selector, "labels": {"team": "a"}}
    watch = {"watch": "previous-version", "criteria": {"threshold": "10%"}, "webhook": webhook}
    call(
        "PUT /schedules/{name}", "hourly", body={**matching, **watch, "every": "1h", "jitter": "0s"}
    )
    nightly = {"cron": "0 3 1 1 *", "timezone": "UTC", "max_targets": 2, "parallel": 1}
    call("PUT /schedules/{name}", "nightly", body={**matching, **nightly})
    call("PUT /schedules/{name}", "always", body={**matching, "continuous": True, "budget": "50%"})
    trigger = {"when": ["rss>1M"], "options": {"sustained": "0s", "after": "0s"}, "count": 1}
    trigger |= {"fleet_limit": 5, "fleet_window": "1h", "expires": "1d", "webhook": webhook}
    call("PUT /triggers/{name}", "large", body={**matching, **trigger})

    for label in ("schedule=hourly", "schedule=always", "trigger=large"):
        call.wait(
            lambda seen: any(row["state"] != "ingesting" for row in seen["captures"]),
            "GET /captures",
            selector=label,
        )
    call.wait(lambda seen: seen["runs"][0]["state"] != "running", "GET /schedules/{name}", "hourly")
    call("GET /schedules/{name}", "always")
    call("GET /triggers/{name}", "large")
    call("GET /processes", selector=app.selector, all="true")
    for path in ("/hosts", "/schedules", "/triggers"):
        call(f"GET {path}")

    config = call("GET /config")
    config["presets"]["brief"]["description"] = "short"
    call("PUT /config", body=config, dry_run="true")
    call("POST /schedules/{name}/pause", "hourly")
    call("POST /schedules/{name}/resume", "hourly")
    for name in ("hourly", "nightly", "always"):
        call("DELETE /schedules/{name}", name)
    call("DELETE /triggers/{name}", "large")
    call("DELETE /presets/{name}", "brief")


def tour_findings(call):
    """A finding takes many hosts and runs to make; test_watches.py does that."""
    rows = call("GET /views/diff", base="version=1", source="version=2", limit=1)["rows"]
    call.fleet.sql(
        f"""INSERT INTO finding (schedule, comparison, found_at, service, base, test, command, unit,
                                 methods, names, warnings)
            VALUES ('hourly', '2 with 1', now(), 'imported', 'version=1', 'version=2',
                    'fleetprof diff', 'ms', '{json.dumps(rows)}', '{{price}}', '[]')"""
    )
    assert call("GET /findings", schedule="hourly", since="1d")["findings"]


def tour_views(call, trace, heaps):
    older, newer = (f"service=imported,version={version}" for version in "12")
    for view, source, options in [
        *((view, trace, {}) for view in ("top", "tree", "info", "flame", "trend", "report")),
        *((view, trace, {}) for view in ("gc", "jit", "exceptions", "counters", "timeline")),
        *((view, heaps[0], {}) for view in ("top", "info", "heap")),
        *((view, newer, {}) for view in ("top", "tree", "info", "outliers", "trend")),
        *((view, "trigger=large", {}) for view in ("top", "info")),
        ("top", trace, {"by": "thread"}),
        ("lines", trace, {"limit": 5}),
        ("source", newer, {"focus": "price"}),
        ("callers", newer, {"focus": "price"}),
        ("flame", newer, {"format": "json", "base": older, "search": "price"}),
        ("flame", newer, {"format": "svg"}),
        ("diff", newer, {"base": older, "gate": "true", "format": "markdown"}),
        ("diff", newer, {"base": older, "raw": "true"}),
        ("diff", heaps[1], {"base": heaps[0]}),
        ("diff", trace, {"base": trace, "metric": "gc-count"}),
        ("trend", newer, {"focus": "price"}),
        ("trend", "kind=heap", {}),
        ("trend", trace, {"metric": "gc-count"}),
        ("outliers", "kind=heap", {}),
        ("report", newer, {"base": older, "file_name": "report.html"}),
        ("counters", trace, {"readings": "true"}),
        ("events", trace, {"stacks": "true"}),
        ("events", trace, {"types": "true"}),
        ("timeline", trace, {"lanes": 8}),
        ("heap", heaps[0], {"instances": "true"}),
        ("roots", heaps[0], {"type": "System.String"}),
        *(("export", newer, {"format": name}) for name in ("folded", "pprof", "speedscope")),
        *(("export", trace, {"format": name}) for name in ("chromium", "perfview-xml")),
    ]:
        call(f"GET /views/{view}", source=source, **options)
    call("GET /views/{name}", "nothing", source=newer, status=404)


def tour_history(call, capture):
    call("GET /captures", contains="price", since="1d", until="now", limit=2)
    call("GET /captures")
    call("GET /labels")
    call("GET /labels/{name}", "version")
    call("GET /captures/{id}/artefact", capture)
    link = call("POST /captures/{id}/links", capture)["path"]
    call("GET /downloads/{id}/{ticket}", *link.split("/")[-2:])
    call("PUT /captures/{id}/note", capture, body={"text": "the first"})
    call("PUT /captures/{id}/pin", capture)
    call("GET /captures/{id}/retention", capture)
    call("DELETE /captures/{id}/pin", capture)

    baseline = {"source": "service=imported,version=1", "title": "the first", "replace": True}
    call("PUT /baselines/{name}", "good", body=baseline, since="7d")
    call("GET /baselines/{name}", "good")
    call("GET /baselines")

    rule = {"selector": "version=2", "artefacts": "1d", "profiles": "9d", "max_bytes": 1 << 30}
    call("PUT /retention/rules/{name}", "newer", body={**rule, "keep_last": 2})
    ceiling = {"selector": "{}", "profiles": "1m", "ceiling": True}
    call("PUT /retention/rules/{name}", "strict", body=ceiling, dry_run="true")
    call("GET /retention/rules")
    call("DELETE /retention/rules/{name}", "newer")
    call("DELETE /captures/{id}", capture, status=409)
    call("DELETE /captures/{id}", capture, yes="true")
    call("DELETE /baselines/{name}", "good", yes="true")
    call("POST /retention/sweeps", dry_run="true")
    call("POST /retention/sweeps")
    call("GET /audit-entries", since="1d", limit=1000)


def tour(fleet, webhook):
    """Gives every exchange."""
    call = Client(fleet)
    fleet.add_agent("web-1")
    service = unique_service()
    app = fleet.stack.enter_context(ailing_site(service))
    app.selector = f"service={service}"
    tour_service(call)
    tour_access(call)
    imported = tour_imports(call)
    tour_symbols(call)
    fleet.wait_for_processes(app.selector)
    trace, heaps = tour_jobs(call, app)
    tour_rules(call, app, webhook)
    tour_agent(call)
    tour_findings(call)
    tour_views(call, trace, heaps)
    tour_history(call, imported[0])
    return call.exchanges
