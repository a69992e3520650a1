"""fleetprof symbols: the PDBs that builds upload."""

import concurrent.futures
import hashlib
import shutil

from dotnet import app_output
from pdbs import WINDOWS_PDB, as_another_build, embedding_assembly, large_pdb, pdb_id
from product import CLI, fleetprof, report


def states(answer):
    return {row["name"]: row["state"] for row in answer["symbols"]}


def names(fleet, *words):
    return [row["name"] for row in fleet.report("symbols", "list", *words)["symbols"]]


def audited(fleet, action):
    return [entry for entry in fleet.report("audit")["entries"] if entry["action"] == action]


def test_a_build_uploads_what_it_made_and_only_an_admin_removes_it(fleet, tmp_path):
    build = shutil.copytree(app_output(), tmp_path / "build")
    shutil.copytree(app_output(), build / "obj")
    shutil.copy(embedding_assembly(), build)
    (build / "Native.pdb").write_bytes(WINDOWS_PDB)
    (build / "circle").symlink_to(build)
    ci, viewer = fleet.new_token("ci"), fleet.new_token("viewer")
    assert (
        "needs ci or admin" in fleet.run("symbols", "upload", build, token=viewer, status=1).stderr
    )

    answer = fleet.report("symbols", "upload", build, token=ci)
    assert states(answer) == {"PdbOracle.pdb": "uploaded", "TestApp.pdb": "uploaded"}
    assert len(answer["symbols"]) == 2
    assert ["Native.pdb: it is a Windows PDB" in text for text in answer["warnings"]] == [True]
    again = fleet.report("symbols", "upload", build / "TestApp.dll", token=ci)
    assert states(again) == {"TestApp.pdb": "present"}

    embedded, beside = fleet.report("symbols", "list", token=viewer)["symbols"]
    assert embedded["source_link"] and embedded["embedded_sources"] == embedded["documents"]
    assert beside["id"] == pdb_id(app_output() / "TestApp.pdb")
    assert beside["sha256"] == hashlib.sha256((build / "TestApp.pdb").read_bytes()).hexdigest()
    assert names(fleet, "testa") == ["TestApp.pdb"]

    fleet.run("symbols", "rm", beside["id"], token=ci, status=1)
    assert "Removed TestApp.pdb" in fleet.run("symbols", "rm", beside["id"]).stdout
    assert "no uploaded PDB" in fleet.run("symbols", "rm", beside["id"], status=1).stderr
    assert names(fleet) == ["PdbOracle.pdb"]
    assert len(audited(fleet, "symbols.upload")) == 2
    assert [entry["subject"] for entry in audited(fleet, "symbols.rm")] == [
        f"symbols:{beside['id']}"
    ]


def test_what_cannot_give_lines_is_refused_with_the_reason(tmp_path):
    build = shutil.copytree(app_output(), tmp_path / "build")
    pdb, identity = build / "TestApp.pdb", pdb_id(app_output() / "TestApp.pdb")
    pdb.write_bytes(as_another_build(pdb.read_bytes(), identity))
    shutil.copy(embedding_assembly(), build)
    (tmp_path / "Old.pdb").write_bytes(WINDOWS_PDB)
    (tmp_path / "Cut.pdb").write_bytes(pdb.read_bytes()[:900])
    shutil.copy(build / "TestApp.dll", tmp_path)
    mismatch = f"its id is {'0' * 32}, and the assembly needs {identity}"
    reasons = {
        build: mismatch,
        build / "TestApp.dll": mismatch,
        tmp_path / "Old.pdb": "it is a Windows PDB",
        tmp_path / "Cut.pdb": "metadata stream: need",
        tmp_path / "TestApp.dll": "TestApp.pdb: No such file",
        CLI: "it is native code",
    }
    answer = report("symbols", "upload", "--dry-run", *reasons, status=1)
    for refusal, reason in zip(answer["refused"], reasons.values(), strict=True):
        assert reason in refusal["error"]
    assert states(answer) == {"PdbOracle.pdb": "found"}

    (tmp_path / "empty").mkdir()
    done = fleetprof("symbols", "upload", "--dry-run", tmp_path / "empty", status=1)
    assert "found no portable PDB" in done.stderr


def test_the_collector_checks_what_arrives(fleet, tmp_path):
    content = (app_output() / "TestApp.pdb").read_bytes()
    identity = pdb_id(app_output() / "TestApp.pdb")

    def send(claimed_id, sent, **claims):
        path = f"/api/v1/symbols/{claimed_id}"
        body = {"name": "A.pdb", "bytes": len(sent), "sha256": hashlib.sha256(sent).hexdigest()}
        fleet.http("PUT", f"{path}/parts/0", sent)
        return fleet.http("POST", f"{path}/completion", body | claims)[1].get("detail")

    assert "another build" in send("1" * 32, content)
    assert "Windows PDB" in send(identity, WINDOWS_PDB)
    assert "SHA-256" in send(identity, content, sha256="0" * 64)
    assert "at most 256 MiB" in send(identity, content, bytes=1 << 30)
    assert "without a directory" in send(identity, content, name="../A.pdb")
    assert names(fleet) == []
    assert send(identity, content) is None
    assert "another file has the id" in send(identity, content + b"\0")

    with concurrent.futures.ThreadPoolExecutor() as builds:
        list(builds.map(lambda pdb: fleet.run("symbols", "upload", pdb), [large_pdb()] * 2))
    stored = fleet.sql("SELECT md5(content) FROM symbol_file WHERE name = 'Large.pdb'")
    assert stored == hashlib.md5(large_pdb().read_bytes()).hexdigest()
    assert fleet.sql("SELECT count(*) FROM symbol_part") == "0"


def test_a_pdb_expires_unless_it_is_uploaded_again(timed_fleet, clock):
    fleet, pdb = timed_fleet, app_output() / "TestApp.pdb"
    fleet.run("symbols", "upload", pdb, "--ttl", "10d")
    fleet.run("symbols", "upload", embedding_assembly(), "--ttl", "forever")
    clock.advance(days=9)
    fleet.run("symbols", "upload", pdb, embedding_assembly(), "--ttl", "1d")
    clock.advance(days=9)
    assert names(fleet) == ["PdbOracle.pdb", "TestApp.pdb"]
    clock.advance(days=2)
    assert names(fleet) == ["PdbOracle.pdb"]
    fleet.run("retention", "run")
    assert fleet.sql("SELECT name FROM symbol_file") == "PdbOracle.pdb"
