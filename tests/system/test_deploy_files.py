"""The files in deploy/ agree with the programs and each other. tests/deploy/run validates them."""

import json
import re
import subprocess

import pytest
from product import AGENT, COLLECTOR, ROOT, environment

DAEMONS = {"agent": AGENT, "collector": COLLECTOR}


def found_in(path, pattern):
    found = re.findall(pattern, (ROOT / path).read_text(), re.MULTILINE)
    assert found, f"no {pattern} in {path}"
    return found


def output_of(*words):
    return subprocess.check_output(words, env=environment(), text=True)


@pytest.mark.parametrize("daemon", DAEMONS)
def test_each_line_of_a_packaged_config_can_be_switched_on(daemon, tmp_path):
    lines = found_in(f"deploy/config/{daemon}.conf", r"^#?([a-z].*)")
    (tmp_path / "all.conf").write_text("\n".join(lines))
    assert daemon in output_of(DAEMONS[daemon], "--config", tmp_path / "all.conf", "--version")


@pytest.mark.parametrize("daemon", DAEMONS)
def test_manifests_pass_only_real_options(daemon):
    options = json.loads(output_of(DAEMONS[daemon], "--describe"))["options"]
    passed = found_in(f"deploy/kubernetes/{daemon}.yaml", r"- --([a-z-]+)")
    assert set(passed) <= {option["name"] for option in options}


def test_alerts_read_only_real_metrics():
    # test_operating.py holds that page against what the programs serve.
    served = found_in("docs/operating.md", r"`(fleetprof_\w+)")
    assert set(found_in("deploy/prometheus/alerts.yaml", r"fleetprof_\w+")) <= set(served)


@pytest.mark.parametrize("path", ["container/compose.yaml", "kubernetes/agent.yaml"])
def test_containers_get_the_capabilities_of_the_unit(path):
    lines = found_in("deploy/systemd/fleetprof-agent.service.in", r"^CapabilityBoundingSet=(.*)")
    granted = set(" ".join(lines).replace("CAP_", "").split())
    # That one is of use only in the host's network.
    assert set(found_in(f"deploy/{path}", r"^ +- ([A-Z_]+)$")) == granted - {"NET_ADMIN"}
