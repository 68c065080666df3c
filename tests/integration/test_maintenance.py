"""Resets, and what a backend that keeps its devices open needs from the agent."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.build import POLYDRA
from harness.node import FAKE, ODD
from harness.program import clean_environment
from harness.proxy import Answer
from harness.waiting import wait_for, wait_until_equal

GPU = "gpu.example.com"


@pytest.fixture
def gpu(node):
    (node.host_root / "version").write_text("1.0.0")
    (node.host_root / "handle").touch()
    node.install("gpu", "gpu_like")
    node.start()
    node.wait_for_devices(1, GPU)
    return node


def test_a_reset_cures_a_chip_but_never_under_a_holder(node):
    node.install("fake", chips=2, partitions=2)
    node.install("odd")
    node.start()
    kubelet, claim = node.kubelet(), node.claim("chip-0-part-0")
    kubelet.prepare(claim)
    node.tell_chip("chip-0", "unhealthy")
    wait_for(node.taints)
    for name, cause in {
        "fake.polydra.dev/chip-0": f"{claim.name} holds chip-0-part-0, which overlaps it",
        "chip-0-part-1": "that would also reset chip-0-part-0, which is in use",
        "odd.example.com/chip-0": "backend odd cannot reset a device",
        "chip-7": "the nearest is chip-0",
    }.items():
        result = node.command("devices", "reset", name)
        assert result.returncode == 1
        assert cause in result.stderr
    assert node.taints()

    node.agent.stop()
    node.records()[0].write_text("damaged\n")
    assert "holds chip-0-part-0" in node.command("devices", "reset", f"{FAKE}/chip-0").stderr
    node.start().wait_for_log("rebuilt the record")
    node.kubelet().unprepare(claim)
    assert node.command("devices", "reset", "chip-0-part-1").returncode == 0
    node.wait_for_taints({})


@pytest.mark.concurrency
def test_the_agent_lets_go_of_its_handles_for_a_reset(gpu):
    assert gpu.command("devices", "reset", "gpu-0").returncode == 0
    assert (gpu.host_root / "reset").read_text() == "1"
    assert gpu.kubelet(GPU).can_prepare(gpu.claim("gpu-0", driver=GPU))
    assert gpu.agent.metric("polydra_backend_restarts_total") == [0]


@pytest.mark.concurrency
def test_a_release_waits_for_a_prepare_and_lasts_as_long_as_its_command(node, request):
    node.config["timeouts"]["unknown_seconds"] = 300
    node.install("odd")
    node.tell_odd("concurrent", "hang prepare")
    node.start()
    node.wait_for_devices(2, ODD)
    calls = node.backend_dir / "odd.so.calls"
    pool = ThreadPoolExecutor(1)
    prepared = pool.submit(node.kubelet(ODD).prepare, node.claim("chip-0", driver=ODD))
    wait_for(lambda: "prepare" in calls.read_text().split(), "the prepare to begin")

    words = ["backend", "release", "odd", "--config", node.write_config()]
    command = subprocess.Popen(
        [POLYDRA, *words, "--", "sh", "-c", "echo released; read status; exit $status"],
        env=clean_environment({}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    request.addfinalizer(command.kill)
    node.wait_for_taints(dict.fromkeys(("chip-0", "chip-1"), "unknown:NoSchedule"), ODD)
    assert "odd" in node.agent.hosts()
    node.tell_odd("concurrent")
    assert prepared.result()
    assert command.stdout.readline() == "released\n"
    assert not node.agent.hosts()

    node.restart().wait_for_log("backend odd is released")
    assert "serving odd" not in node.agent.log
    command.communicate("3\n")
    assert command.returncode == 3
    node.agent.wait_for_log("serving odd")

    # The request of a command that was killed is void.
    (node.state_dir / "release/odd.requested").touch()
    node.restart().wait_for_log("serving odd")


def test_a_backend_gets_a_new_process_when_it_asks(gpu):
    before = gpu.agent.hosts()
    gpu.replace_host_file("version", "2.0.0")
    wait_until_equal(lambda: gpu.attributes("gpu-0", GPU)["driverVersion"], "2.0.0")
    assert gpu.agent.hosts() != before
    assert "restarting at its own request: the driver is now 2.0.0" in gpu.agent.log
    assert gpu.agent.metric("polydra_backend_restarts_total") == [0]


def test_a_device_that_is_configured_away_is_no_fault_unless_it_is_held(gpu):
    gpu.replace_host_file("split", "yes")
    wait_until_equal(lambda: list(gpu.devices(GPU)), ["gpu-0-half"])
    assert "vanished" not in gpu.agent.log
    gpu.kubelet(GPU).prepare(gpu.claim("gpu-0-half", driver=GPU))
    gpu.replace_host_file("split", "")
    gpu.wait_for_taints({"gpu-0-half": "unhealthy:NoSchedule"}, GPU)
    assert "configured away while a claim holds it" in gpu.command("devices").stdout


def test_doctor_shows_a_backends_own_findings_and_the_access_that_it_lacks(node):
    # Not even root may write to this file.
    (node.host_root / "mode").symlink_to("/proc/sys/kernel/osrelease")
    assert not os.access(node.host_root / "mode", os.W_OK)
    node.install("gpu", "gpu_like")
    node.start().wait_for_log("it may not write to /mode")
    findings = json.loads(node.command("doctor", "-o", "json").stdout)["findings"]
    own = [
        (one["status"], one["summary"], one["fix"])
        for one in findings
        if one["check"] == "backend-gpu"
    ]
    assert own == [("failed", "the driver is not loaded", "Load it.")]
    assert any("/mode (to switch modes)" in one["summary"] for one in findings)
    node.replace_host_file("refuse", "yes")
    node.agent.wait_for_log("the driver refuses; it may not write to /mode")


@pytest.mark.parametrize("knows_none", [False, True])
def test_a_notice_keeps_no_pod_away(node, proxy, kubelet, knows_none):
    """Kubernetes 1.34 refuses the effect None, so the proxy stands in for a later release."""
    taints = []

    def accept_none(request):
        if not knows_none or b'"None"' not in request.body:
            return None
        if request.writes_slice:
            taints.extend(json.loads(request.body)["spec"]["devices"][1]["taints"])
        return Answer(201, request.body.decode())

    proxy.rule = accept_none
    node.tell_chip("chip-1", "notice")
    wait_until_equal(lambda: node.agent.metric("polydra_device_notice_info", device="chip-1"), [1])
    assert "notice: " in node.command("devices").stdout
    if knows_none:
        assert wait_for(lambda: taints)[0] == {
            "key": "fake.polydra.dev/notice",
            "value": "fake",
            "effect": "None",
        }
    else:
        node.tell_chip("chip-2", "degraded")
        wait_for(lambda: "chip-2" in node.taints())
        assert node.taints().get("chip-1", "notice:None") == "notice:None"
    assert kubelet.can_prepare(node.claim("chip-1"))
