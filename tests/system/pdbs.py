"""Assemblies and PDBs for tests, and System.Reflection.Metadata's reading of them."""

import functools
import subprocess
import uuid

from dotnet import build_project, cached, dotnet_root, sdk_environment
from product import ROOT

WINDOWS_PDB = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS" + bytes(4096)


def embedding_assembly():
    """It embeds its PDB, which embeds its sources and has Source Link."""
    return build_project(ROOT / "tests/apps/pdboracle") / "PdbOracle.dll"


def oracle(*words):
    command = [dotnet_root() / "dotnet", embedding_assembly(), *words]
    return subprocess.check_output(command, env=sdk_environment(), text=True).splitlines()


def large_pdb():
    name = f"{embedding_assembly().parent.name}-forged"
    return cached(name, lambda made: oracle("--forge", made / "Large.pdb")) / "Large.pdb"


@functools.cache
def pdb_id(path):
    """Of a PDB, or of the one that an assembly embeds."""
    return next(line.split()[1] for line in oracle(path) if line.startswith("pdb "))


def as_another_build(content, identity):
    """The bytes of a PDB, with an id of zeros in place of `identity`."""
    guid = uuid.UUID(identity).bytes_le
    assert content.count(guid) == 1
    return content.replace(guid, bytes(16))
