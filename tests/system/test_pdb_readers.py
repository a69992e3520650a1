"""The readers of assemblies and portable PDBs, against System.Reflection.Metadata."""

import hashlib
import subprocess

from dotnet import app_output, dotnet_trace, every_runtime, runtime_root
from pdbs import embedding_assembly, large_pdb, oracle
from product import BUILD, ROOT, environment


def read_like_the_oracle(*paths):
    command = [BUILD / "tests/unit/symbols/describe-symbols", *paths]
    ours = subprocess.check_output(command, env=environment(), text=True).splitlines()
    for line, expected in zip(ours, oracle(*paths), strict=True):
        assert line == expected
    return ours


def count(lines, kind):
    return sum(line.startswith(f"{kind} ") for line in lines)


def test_a_pdb_beside_its_assembly():
    lines = read_like_the_oracle(app_output() / "TestApp.dll", app_output() / "TestApp.pdb")
    needs, has = (line.split()[1:3] for line in lines if line.startswith(("needs ", "pdb ")))
    assert needs == has
    assert count(lines, "point") > 500


def test_an_embedded_pdb_with_its_sources_and_links():
    lines = read_like_the_oracle(embedding_assembly())
    digest = hashlib.sha256((ROOT / "tests/apps/pdboracle/Forger.cs").read_bytes()).hexdigest()
    link = "https://git.example/shop/-/raw/0123456789abcdef0123456789abcdef01234567/Forger.cs"
    assert f"document /src/Forger.cs sha256:{digest} {digest} {link}" in lines


def test_wide_indexes_and_methods_that_span_files():
    assert count(read_like_the_oracle(large_pdb()), "point") == 660 * 12


def test_the_pdbs_that_microsoft_ships():
    lines = read_like_the_oracle(*sorted(dotnet_trace().parent.rglob("*.pdb")))
    assert any("https://raw.githubusercontent.com/dotnet/" in line for line in lines)


@every_runtime
def test_ready_to_run_images(runtime):
    root, version = runtime_root(runtime)
    framework = root / "shared/Microsoft.NETCore.App" / version
    lines = read_like_the_oracle(framework / "System.Private.CoreLib.dll", framework / "System.dll")
    assert lines[0].endswith(" r2r") and lines[1].endswith(" System.Private.CoreLib.pdb")
    assert count(lines, "method") > 20000
