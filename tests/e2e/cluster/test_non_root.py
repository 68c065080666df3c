"""A pod that is not root, and a device node that only root and the group 44 may open."""

import os
import stat
from pathlib import Path

import pytest
from harness.cluster import request
from harness.tpu_host import TpuHost
from harness.waiting import wait_until_equal

TPU = "tpu.google.com"
USER = {"runAsUser": 1000, "runAsGroup": 1000}


@pytest.fixture
def guarded(node):
    TpuHost(node.host_root, "v6e", 1)
    node.mirror_nodes()
    # With the numbers of /dev/null, so that there is a driver to open.
    chip = Path("/dev/vfio/0")
    chip.unlink()
    os.mknod(chip, stat.S_IFCHR, Path("/dev/null").stat().st_rdev)
    os.chown(chip, 0, 44)
    chip.chmod(0o660)
    node.install("tpu")
    return node


def opening(pod):
    script = "sh -c ': <>/dev/vfio/0 && echo opened' 2>&1; ls -ln /dev/vfio/0"
    return pod.wait_until_running().run(script)


def test_a_claim_needs_no_group(guarded):
    guarded.serve(TPU)
    pod = guarded.create_pod(guarded.request_claim(request(driver=TPU)), securityContext=USER)
    assert opening(pod).startswith("opened")


@pytest.mark.alpha_gates_off
def test_a_device_plugins_pod_needs_the_nodes_group(guarded):
    def offered():
        status = guarded.api.get("/api/v1/nodes/node-1")["status"]
        return status["allocatable"].get("google.com/tpu")

    def outcome(**context):
        limits = {"resources": {"limits": {"google.com/tpu": 1}}}
        pod = guarded.create_pod(containers=[limits], securityContext={**USER, **context})
        text = opening(pod)
        pod.delete()
        return text

    guarded.config["mode"] = "device-plugin"
    guarded.start()
    wait_until_equal(offered, "1", timeout=60)
    assert "Permission denied" in outcome()
    assert outcome(supplementalGroups=[44]).startswith("opened")
