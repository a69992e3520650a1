"""The places from which a capture gets its PDBs."""

import base64
import shutil

import pytest
from dotnet import app_output, dotnet_root, run_app
from fleet import Fleet
from loopback import QuietHandler, serving
from pdbs import WINDOWS_PDB, as_another_build, embedding_assembly, pdb_id
from product import report
from recorder import start_recorder


def record(assembly, argument, trace):
    command = [dotnet_root() / "dotnet", assembly, argument]
    with (
        run_app(command, env={"DOTNET_ROLL_FORWARD": "Major"}) as app,
        start_recorder(trace, f"--pid={app.pid}", duration="10m") as recorder,
    ):
        recorder.wait_for_samples()
        recorder.process.terminate()
        recorder.finish()
    return trace


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """A trace of the test app, deployed beside it without a PDB."""
    app = shutil.copytree(app_output(), tmp_path_factory.mktemp("bare") / "app")
    (app / "TestApp.pdb").unlink()
    return record(app / "TestApp.dll", "spin", app / "bare.nettrace")


@pytest.fixture(scope="module")
def pdb():
    return app_output() / "TestApp.pdb"


def outcome(source, *words, run=report, **options):
    """The file of the busy method's lines, or the reason why it has none."""
    view = run("source", source, "--focus=Work.Burn", *words, **options)
    return view["rows"][0]["file"] if view["rows"] else view["unlocated"][0]["reason"]


class Server:
    """Gives each of `answers` under its own prefix: a status, bytes, or a prefix to go to."""

    def __init__(self, **answers):
        self.answers, self.asked, self.credentials = answers, [], set()

    def places(self, *prefixes, user=""):
        return ";".join(self.url.replace("//", f"//{user}") + f"/{name}" for name in prefixes)

    def count(self, prefix):
        return sum(path.startswith(f"/{prefix}/testapp.pdb/") for path in self.asked)

    def serve(self, request):
        self.asked.append(request.path)
        self.credentials.add(request.headers["Authorization"])
        _, prefix, key = request.path.split("/", 2)
        answer = self.answers[prefix] if key.startswith("testapp.pdb/") else 404
        if isinstance(answer, str):
            request.answer(302, Location=f"/{answer}/{key}")
        elif isinstance(answer, bytes):
            request.answer(200, answer)
        else:
            request.answer(answer)


@pytest.fixture
def server(pdb):
    right = pdb.read_bytes()
    stale = as_another_build(right, pdb_id(pdb))
    answers = {"right": right, "stale": stale, "windows": WINDOWS_PDB, "login": b"<html>"}
    server = Server(**answers, moved="right", empty=404, broken=503)

    class Handler(QuietHandler):
        def do_GET(self):
            server.serve(self)

    with serving(Handler) as server.url:
        yield server


def test_an_embedded_pdb_needs_nothing_else(tmp_path):
    app = shutil.copytree(embedding_assembly().parent, tmp_path / "app")
    trace = record(app / "PdbOracle.dll", "--spin", tmp_path / "embedded.nettrace")
    shutil.rmtree(app)
    view = report("source", trace, "--focus=Forger.Spin")
    assert view["files"][0]["text_from"] == "embedded"
    assert view["rows"][0]["link"].startswith("https://git.example/shop/-/blob/0123456789")


def test_a_file_is_named_from_a_path_or_from_beside_its_assembly(bare, pdb, cleanup):
    assert f"found no TestApp.pdb with the id {pdb_id(pdb)}" in outcome(bare)
    assert outcome(bare, "--symbol-path", pdb.parent) == "/src/Work.cs"
    shutil.copy(pdb, bare.parent)
    cleanup.callback((bare.parent / pdb.name).unlink)
    assert outcome(bare) == "/src/Work.cs"


def test_servers_are_asked_in_order_and_their_answers_are_cached(bare, pdb, server, tmp_path):
    env = {"XDG_CACHE_HOME": tmp_path, "FLEETPROF_SYMBOL_PATH": server.places("empty", "moved")}
    assert "found no" in outcome(bare, env={"_NT_SYMBOL_PATH": server.places("right")})
    assert server.asked == []
    assert [outcome(bare, env=env) for _ in range(2)] == ["/src/Work.cs"] * 2
    key = f"testapp.pdb/{pdb_id(pdb)}FFFFFFFF/testapp.pdb"
    assert server.asked == [f"/{prefix}/{key}" for prefix in ("empty", "moved", "right")]

    shutil.rmtree(tmp_path / "fleetprof/symbols")
    for _ in range(2):
        assert outcome(bare, "--symbol-cache-size=8K", env=env) == "/src/Work.cs"
    assert (server.count("empty"), server.count("right")) == (2, 3)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.cached")) == 0


def test_a_wrong_answer_is_named_and_a_password_is_not(bare, pdb, server, tmp_path):
    reasons = {
        "stale": f"the assembly needs {pdb_id(pdb)}",
        "windows": "it is a Windows PDB",
        "login": "it is not a portable PDB",
        "broken": "status 503",
    }
    for prefix, reason in reasons.items():
        place = server.places(prefix, user="me:secret@")
        said = outcome(bare, "--symbol-path", place, "--symbol-cache", tmp_path)
        assert reason in said and server.places(prefix) in said and "secret" not in said
    assert server.credentials == {f"Basic {base64.b64encode(b'me:secret').decode()}"}
    assert list(tmp_path.iterdir()) == []


def test_a_collector_uses_uploads_and_then_its_own_servers(
    bare, pdb, server, database, tmp_path, cleanup, clock
):
    options = ("--symbol-path", server.places("broken", "right"), "--symbol-cache", tmp_path / "c")
    fleet = Fleet(database, tmp_path, cleanup, *options, env=clock.env)
    stored = "capture:" + fleet.report("import", bare, "--ttl=99d")["captures"][0]["id"]
    fleet.run("symbols", "upload", pdb, "--ttl=10d")
    for _ in range(2):  # each use renews it
        clock.advance(days=9)
        assert outcome(stored, run=fleet.report) == "/src/Work.cs"
    clock.advance(days=11)
    assert outcome(stored, "--symbol-path", pdb, run=fleet.report) == "/src/Work.cs"
    assert server.asked == []

    assert [outcome(stored, run=fleet.report) for _ in range(2)] == ["/src/Work.cs"] * 2
    assert (server.count("broken"), server.count("right")) == (1, 1)
