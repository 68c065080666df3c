"""What the agent publishes, and what doctor says, on releases whose scheduler has a known bug."""

import json
import re
import shlex
import subprocess

import pytest
from harness.commands import Findings
from harness.proxy import Answer
from harness.tpu_node import TPU, TpuNode
from harness.waiting import wait_until_equal

LIMIT = "polydra.dev/fake"


def serve_version(proxy, version, classes=None):
    def rule(seen):
        if seen.path == "/version":
            return Answer(200, {"gitVersion": version})
        if classes is not None and "/deviceclasses" in seen.path:
            return Answer(200, {"items": [{"spec": spec} for spec in classes]})
        return None

    proxy.rule = rule


def findings(node, check):
    return Findings(node.command("doctor", "-o", "json")).text(check)


def test_counters_are_withdrawn_from_a_release_that_they_would_crash(node, proxy):
    serve_version(proxy, "v1.36.2")
    node.install("fake", chips=3, partitions=2)
    node.start()
    node.wait_for_devices(9)
    node.kubelet().prepare(node.claim("chip-2-part-0"))
    assert "140436" in findings(node, "scheduler")

    serve_version(proxy, "v1.36.1-gke.100")
    node.restart()
    assert list(node.wait_for_devices(2)) == ["chip-0", "chip-1"]
    wait_until_equal(lambda: len(node.slices()), 1)
    assert "ounters" not in json.dumps(node.slices()[0]["spec"])
    assert "can crash the scheduler of Kubernetes 1.36.1" in node.agent.log
    assert "Upgrade the control plane to 1.35.6, 1.36.2" in findings(node, "scheduler")


def test_a_tpu_that_never_appeared_is_published_without_a_counter(node):
    tpu = TpuNode(node)
    tpu.plug("v6e", 3)
    tpu.start(devices=4, chip_count=4)
    tpu.wait_for_health({"missing-3": "unhealthy"})
    assert "ounters" not in json.dumps([one["spec"] for one in node.slices(TPU)])
    assert findings(node, "scheduler").startswith("ok")


@pytest.mark.parametrize(
    ("version", "classes", "expected"),
    [
        ("v1.33.4", [{}], "stays Pending: Kubernetes 1.33.4 cannot serve a limit through DRA"),
        ("v1.34.3", [{}], "drops without the feature gate DRAExtendedResource"),
        ("v1.36.2", [{}], "Set spec.extendedResourceName in the DeviceClass"),
        ("v1.36.2", [{"extendedResourceName": LIMIT}], f"ok: a DeviceClass serves {LIMIT}"),
    ],
)
def test_doctor_says_why_a_pod_with_a_limit_stays_pending(node, proxy, version, classes, expected):
    serve_version(proxy, version, classes)
    node.install("fake", chips=1)
    node.start()
    node.wait_for_devices(1)
    assert expected in findings(node, "limits")


def test_doctor_gives_the_command_that_removes_what_a_device_plugin_left(node, proxy, kubelet):
    serve_version(proxy, "v1.34.3", [{"extendedResourceName": LIMIT}])
    status = f"/api/v1/nodes/{node.name}/status"
    node.api.patch(status, {"status": {"capacity": {LIMIT: "0"}, "allocatable": {LIMIT: "0"}}})
    said = findings(node, "limits")
    assert f"a device plugin has left {LIMIT}: 0 on the Node" in said
    command = re.search(r"Run: (kubectl .*')\.", said)[1]
    subprocess.run([*shlex.split(command), f"--kubeconfig={node.api.kubeconfig}"], check=True)
    assert findings(node, "limits").startswith("ok")
