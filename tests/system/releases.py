"""What earlier releases left on disk, in tests/fixtures/releases, and today's programs on it."""

import contextlib
import csv
import hashlib
import json
import shlex
import subprocess
import tarfile

from fleet import Fleet
from product import ROOT, wait_until

RELEASES = ROOT / "tests/fixtures/releases"


class Restored(Fleet):
    """A collector on a release's database and artefacts. Its agent's data is in `agent`."""

    def __init__(self, release, database, directory, stack, env=None):
        with tarfile.open(release / "stored.tar.xz") as archive:
            archive.extractall(directory)
        for path in directory.rglob("*"):
            path.touch()  # a spool drops files that are days old
        dsn = database.create()
        psql = [database.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", dsn]
        subprocess.run([*psql, "-f", directory / "database.sql"], check=True, capture_output=True)

        # Merging by the hour would change the list of captures two days after the release.
        super().__init__(database, directory, stack, "--merge-after=forever", env=env, dsn=dsn)
        self.tokens = json.loads((directory / "tokens.json").read_text())
        self.token = self.tokens["admin"]

    def start_old_agent(self):
        """It has no join token that works, only its credential. Returns once its spool is empty."""
        agent = self.add_agent("web-1", join_token="none", data=self.directory / "agent")
        wait_until(lambda: not any(agent.spool.glob("*.json")), "the upload of the spool")
        wait_until(
            lambda: self.sql("SELECT count(*) FROM capture WHERE state = 'ingesting'") == "0",
            "its ingest",
        )

    def answer(self, call):
        """Makes a call: `fleetprof WORDS`, or `METHOD PATH`. Gives its status and what it said."""
        verb, rest = call["call"].split(" ", 1)
        token = self.tokens[call.get("as", "admin")]
        if verb == "fleetprof":
            done = self.run(*shlex.split(rest), token=token, status=call["status"], text=False)
            status, said = done.returncode, done.stdout
            with contextlib.suppress(ValueError):
                said = json.loads(said)
        else:
            status, said = self.http(verb, rest, call.get("body"), token)
        if "--csv" in rest:
            said = list(csv.DictReader(said.decode().splitlines()))
        elif isinstance(said, bytes):
            said = said.decode() if len(said) < 1000 else hashlib.sha256(said).hexdigest()
        return status, said


def differences(expected, found, place=""):
    """What `found` lacks or has otherwise. Members that it adds are no difference."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for name, value in expected.items():
            if name in found:
                yield from differences(value, found[name], f"{place}.{name}")
            else:
                yield f"{place}.{name} is gone"
    elif isinstance(expected, list) and isinstance(found, list):
        if len(expected) != len(found):
            yield f"{place} had {len(expected)} items, and has {len(found)}"
        for index, pair in enumerate(zip(expected, found, strict=False)):
            yield from differences(*pair, f"{place}[{index}]")
    elif {type(expected), type(found)} <= {int, float}:
        if abs(expected - found) > (1e-9 * abs(expected) if float is type(expected) else 0):
            yield f"{place} was {expected}, and is {found}"
    elif expected != found or type(expected) is not type(found):
        yield f"{place} was {expected!r}, and is {found!r}"


def replay(fleet, script):
    """Makes each call of a release's calls.json, and yields it with its status and answer."""
    for call in script["stored"]:
        yield call, *fleet.answer(call)
    fleet.start_old_agent()
    for call in script["after_spool"]:
        yield call, *fleet.answer(call)


def broken_promises(fleet, script):
    return [
        f"{call['call']}: {difference}"
        for call, status, said in replay(fleet, script)
        for difference in differences(call, {**call, "status": status, "answer": said})
    ]
