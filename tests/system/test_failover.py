"""What a client does when a collector is busy, away, or dies in the middle of a request."""

import contextlib
import hashlib
import json
import re
import socket
import subprocess

from fleet import Daemon, Fleet
from loopback import QuietHandler, make_certificate, serving
from product import CLI, COLLECTOR, environment, fleetprof
from wraps import namespaces

CONTENT = b"0123456789"
REPORT = {"Fleetprof-Report": json.dumps({"sha256": hashlib.sha256(CONTENT).hexdigest()})}
TURNS = 8  # a client begins with either collector


def stand_in(answer):
    """Gives its URL. `answer(request)` gives status, headers and body; None hangs up."""

    class Handler(QuietHandler):
        def serve(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self) or (None, {}, b"")
            self.close_connection = not status or "Content-Length" in headers
            if status:
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.answer(status, body, **headers)

        do_GET = do_PUT = do_POST = serve

    return serving(Handler)


def at(*urls):
    return {"FLEETPROF_URL": ",".join(urls), "FLEETPROF_TOKEN": "token"}


def busy(request):
    return 503, {"Retry-After": 1}, {"detail": "too busy"}


def test_a_request_that_may_have_taken_effect_is_not_sent_again():
    posts = []

    with stand_in(posts.append) as first, stand_in(posts.append) as second:
        said = fleetprof("job", "snapshot", "1", env=at(first, second), status=1).stderr
    assert len(posts) == 1 and "may have taken effect" in said


def test_a_cut_download_hears_a_refusal_and_goes_on_elsewhere():
    def serve(request, rest):
        if not request.path.endswith("/artefact"):
            return 200, {}, {}
        if request.headers["Range"] == "bytes=4-":
            return rest
        return 200, {"Content-Length": len(CONTENT), **REPORT}, CONTENT[:4]

    def get(*rests, status):
        with contextlib.ExitStack() as stack:
            urls = [stack.enter_context(stand_in(lambda r, s=s: serve(r, s))) for s in rests]
            return fleetprof("get", "a" * 20, "-o", "-", env=at(*urls), status=status)

    rest = (206, {"Content-Range": "bytes 4-9/10", **REPORT}, CONTENT[4:])
    assert get(busy(None), rest, status=0).stdout == CONTENT.decode()
    assert "was removed" in get((404, {}, {"detail": "it was removed"}), status=1).stderr
    ignored = get((200, REPORT, CONTENT), status=1)
    assert ignored.stdout == "0123" and "cannot be resumed" in ignored.stderr


def test_a_download_that_one_collector_refuses_comes_from_the_other():
    def refuse(request):
        return busy(request) if request.path.endswith("/artefact") else (200, {}, {})

    def serve(request):
        return (200, REPORT, CONTENT) if request.path.endswith("/artefact") else busy(request)

    with stand_in(refuse) as first, stand_in(serve) as second:
        assert fleetprof("get", "a" * 20, "-o", "-", env=at(first, second)).stdout == "0123456789"


def test_that_one_collector_is_busy_is_not_hidden_by_one_that_is_away():
    with stand_in(busy) as url, socket.socket() as away:
        away.bind(("127.0.0.1", 0))
        env = at(url, f"http://127.0.0.1:{away.getsockname()[1]}")
        for _ in range(TURNS):
            assert "too busy" in fleetprof("hosts", env=env, status=1).stderr


def test_a_change_that_a_full_collector_turned_away_goes_to_the_next(database, tmp_path, cleanup):
    fleet = Fleet(database, tmp_path, cleanup, "--max-connections=1")
    with socket.create_connection(("127.0.0.1", int(fleet.url.rpartition(":")[2]))):
        fleet.add_collector()
        for _ in range(TURNS):
            fleet.new_token("viewer")
    assert fleet.sql("SELECT count(*) FROM token WHERE role = 'viewer'") == str(TURNS)


def test_trust_is_decided_for_each_collector(fleet, tmp_path, cleanup):
    certificate, key = make_certificate(tmp_path)
    inside, _ = cleanup.enter_context(namespaces("net"))
    subprocess.run([*inside, "ip", "link", "set", "lo", "up"], check=True)
    ports = []
    for options in ([], ["--tls-cert", certificate, "--tls-key", key]):
        command = [COLLECTOR, "--database", fleet.dsn, "--artefacts", fleet.artefacts, *options]
        log = tmp_path / f"{len(ports)}.log"
        collector = Daemon([*command, "--listen=0.0.0.0:0"], log, "is ready", wrap=inside)
        cleanup.callback(collector.stop)
        ports.append(re.search(r"url=\S+:(\d+)", collector.start().log())[1])
    urls = ",".join(f"https://127.0.0.1:{port}" for port in ports)
    for _ in range(TURNS):
        command = [*inside, CLI, "hosts", "--url", urls]
        subprocess.run(command, env=environment(**fleet.env()), check=True)
