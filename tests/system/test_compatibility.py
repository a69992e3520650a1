"""What earlier releases stored keeps opening, and their calls keep their answers."""

import json
import subprocess

import pytest
from product import COLLECTOR, environment
from releases import RELEASES, Restored, broken_promises, differences


@pytest.mark.parametrize("version", sorted(path.name for path in RELEASES.iterdir()))
def test_a_release_keeps_working(version, database, tmp_path, cleanup):
    fleet = Restored(RELEASES / version, database, tmp_path, cleanup)
    check = [COLLECTOR, "check", "--database", fleet.dsn, "--artefacts", fleet.artefacts]
    subprocess.run([*check, "--hashes"], env=environment(), check=True)
    broken = broken_promises(fleet, json.loads((RELEASES / version / "calls.json").read_text()))
    assert not broken, "\n".join(broken)


def test_only_added_members_are_no_difference():
    was = {"rows": [{"name": "a", "cost": 1.5}], "id": "7", "complete": True, "total": 3}
    assert not list(differences(was, {**was, "rows": [{"name": "a", "cost": 1.5, "new": 1}]}))
    assert list(differences(was, {"rows": [{"cost": 1.6}, {}], "id": 7, "complete": 1})) == [
        ".rows had 1 items, and has 2",
        ".rows[0].name is gone",
        ".rows[0].cost was 1.5, and is 1.6",
        ".id was '7', and is 7",
        ".complete was True, and is 1",
        ".total is gone",
    ]
