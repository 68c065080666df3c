"""Faults of NVIDIA GPUs, how they end, and the readings."""

import shutil

import pytest
from harness.commands import polydra
from harness.nvidia_host import NVIDIA, instance
from harness.nvidia_node import NvidiaNode
from harness.waiting import wait_for, wait_until_equal


@pytest.fixture
def gpus(node):
    node.config["metrics"] = {"interval_seconds": 1}
    gpus = NvidiaNode(node)
    gpus.start(2)
    return gpus


@pytest.mark.concurrency
def test_a_real_xid_outlasts_a_restart_and_ends_with_a_reset_or_a_reboot(node, gpus):
    for xid in (13, 31, 31, 94):
        gpus.host.raise_xid(0, xid)
    gpus.host.raise_xid(1, 48)
    gpus.wait_for_taints({"gpu-1": "unhealthy"})
    counted = "polydra_device_xid_errors_total"
    wait_until_equal(lambda: node.agent.metric(counted, device="gpu-0", part="31"), [2])

    node.agent.kill()
    assert "Xid 48 (an uncorrectable memory error)" in gpus.reasons()["gpu-1"]
    node.agents.pop()
    node.start().wait_for_log("serving gpu.nvidia.com")
    assert list(gpus.reasons()) == ["gpu-1"]

    gpus.host.update(nvidia_smi_says="GPU Reset couldn't run")
    assert "GPU Reset couldn't run" in node.command("devices", "reset", "gpu-1").stderr
    gpus.wait_for_taints({"gpu-1": "unhealthy"})
    gpus.host.update(nvidia_smi_says=None)
    assert node.command("devices", "reset", "gpu-1").returncode == 0
    assert gpus.host.take_changes() == [f"nvidia-smi --gpu-reset -i {gpus.host.gpus[1]['uuid']}"]
    gpus.wait_for_taints({})

    gpus.host.raise_xid(0, 109)
    gpus.wait_for_taints({"gpu-0": "degraded"})
    node.agent.stop()
    node.reboot()
    node.start()
    gpus.wait_for_taints({})


def test_a_reset_by_hand_clears_an_xid_too(node, gpus):
    gpus.host.update(0, fields={"230": 1})
    gpus.wait_for_reason("gpu-0", "the driver asks for a reset")
    gpus.host.raise_xid(0, 119)
    gpus.wait_for_reason("gpu-0", "Xid 119")
    gpus.host.update(fields={"230": 0})
    smi = [gpus.host.path("/usr/bin/nvidia-smi"), "--gpu-reset", "-i", gpus.host.gpus[0]["uuid"]]
    release = ["backend", "release", "nvidia", "--config", node.write_config(), "--", *smi]
    assert polydra(*release).returncode == 0
    gpus.wait_for_taints({})


def test_polled_faults_clear_themselves_but_not_by_a_failing_call(gpus):
    fabric = gpus.host.read()["fabric"]
    gpus.host.update(retirement_pending=0)
    for state, reason, taint in (
        ({"volatile_ecc": [0, 2]}, "uncorrected ECC errors", "degraded"),
        ({"remapped_rows": {"failed": 1}}, "replace the board", "unhealthy"),
        ({"fabric": {**fabric, "state": 1}}, "start nvidia-fabricmanager", "degraded"),
        ({"fabric": {**fabric, "summary": 3}}, "limited capacity", "degraded"),
    ):
        gpus.host.update(1, **state)
        gpus.wait_for_reason("gpu-1", reason)
        failing = ("TotalEccErrors", "RemappedRows", "GpuFabricInfo", "GpuFabricInfoV")
        gpus.host.update(1, calls={f"nvmlDeviceGet{name}": {"result": 999} for name in failing})
        gpus.host.update(0, remapped_rows={"pending": 1})
        gpus.wait_for_taints({"gpu-0": "degraded", "gpu-1": taint})
        gpus.host.update(0, remapped_rows=None)
        gpus.host.update(1, calls=None, **dict.fromkeys(state))
        gpus.wait_for_taints({})


@pytest.mark.parametrize("loss", [{"lost": True}, {"handle_result": 999}])
def test_one_lost_gpu_hides_no_other_and_keeps_its_name(node, gpus, loss):
    gpus.host.update(0, **loss)
    gpus.wait_for_taints({"gpu-0": "unhealthy"})
    assert node.attributes("gpu-0", NVIDIA)["architecture"] == "Hopper"

    def hears_the_other():
        gpus.host.raise_xid(1, 13)
        return "gpu-1: Xid 13" in node.agent.log

    wait_for(hears_the_other)
    # Now only the agent's own files say which GPU that was.
    shutil.rmtree(gpus.host.path("/proc/driver/nvidia/gpus"))
    node.restart().wait_for_log("serving gpu.nvidia.com")
    gpus.wait_for_devices(2)
    assert "fallen off the bus" in gpus.reasons()["gpu-0"]
    assert "/dev/nvidia1" in gpus.container(gpus.claim("gpu-1")).nodes
    gpus.host.update(0, **dict.fromkeys(loss))
    gpus.wait_for_taints({})
    assert set(node.devices(NVIDIA)) == {"gpu-0", "gpu-1"}


def test_a_gpu_that_nvml_fails_to_describe_is_not_taken_for_lost(gpus):
    gpus.host.update(0, calls={"nvmlDeviceGetUUID": {"result": 999}})
    with gpus.host.data() as machine:
        machine["gpus"].pop()
    gpus.wait_for_taints({"gpu-0": "unknown", "gpu-1": "unknown"})


def test_a_gpu_that_is_lost_at_the_first_start_is_known_by_procfs(node):
    gpus = NvidiaNode(node, "one-gpu-lost-at-start")
    gpus.start(2)
    gpus.wait_for_taints({"gpu-1": "unhealthy"})
    assert node.attributes("gpu-1", NVIDIA)["uuid"] == gpus.host.gpus[1]["uuid"]


def test_readings_are_in_base_units_and_mig_devices_have_their_own(node, gpus):
    gpus.host.update(1, mig_mode=1, instances=[instance(9, 0, 1), instance(9, 4, 2)], celsius_v=55)
    first, second = "gpu-1-mig-3g40gb-9-0", "gpu-1-mig-3g40gb-9-4"

    def reading(name, device="gpu-0", **labels):
        return node.agent.metric(f"polydra_device_{name}", device=device, **labels)

    wait_for(lambda: reading("activity_ratio", second), "a second round of readings")
    assert sorted(reading("temperature_celsius")) == [41, 48]
    assert sorted(reading("temperature_celsius", first)) == [48, 55]
    assert reading("power_watts") == reading("power_watts", first) == [72.5]
    assert reading("power_watts", second) == reading("utilization_ratio", first) == []
    assert reading("utilization_ratio") == [0.37]
    assert reading("energy_joules_total") == [9000]
    assert reading("clock_hertz", part="sm") == [1.98e9]
    assert reading("memory_free_bytes") == [78.5 * 2**30]
    assert reading("memory_total_bytes", second) == [40448 * 2**20]
    assert reading("nvlink_bytes_total", part="rx") == [2000 * 1024]
    assert reading("activity_ratio", part="tensor") == [0.2]
    assert reading("pcie_bytes_per_second", part="tx") == [3 * 2**20]
    assert reading("gpu_instance_id", second, part="3g.40gb") == [2]
