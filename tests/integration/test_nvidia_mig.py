"""MIG devices that an operator has made, and those that are made for claims."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.kubelet import Refused
from harness.nvidia_host import NVIDIA, instance
from harness.nvidia_node import NvidiaNode
from harness.waiting import wait_for, wait_until_equal

HALF, OTHER_HALF, SMALL = "gpu-0-mig-3g40gb-9-4", "gpu-0-mig-3g40gb-9-0", "gpu-0-mig-1g10gb-19-0"


def capabilities(container):
    return sorted(node["minor"] for path, node in container.nodes.items() if "caps" in path)


def wait_for_names(node, *names):
    wait_until_equal(lambda: set(node.devices(NVIDIA)), set(names))


@pytest.fixture
def gpus(node):
    """One H100, which is split on demand."""
    gpus = NvidiaNode(node, count=1)
    gpus.start(26, mig_on_demand=True)
    return gpus


def test_changes_by_hand_are_followed_and_never_undone(node):
    gpus = NvidiaNode(node, count=1)
    gpus.start(1)
    gpus.host.update(0, mig_mode=1, instances=[instance(9, 4, 2), instance(19, 0, 7)])
    wait_for_names(node, HALF, SMALL)
    assert node.taints(NVIDIA) == {}
    claim = gpus.claim(HALF)
    devices = gpus.kubelet.prepare(claim)
    assert capabilities(node.container(devices)) == [21, 22]
    assert "hold other MIG devices" in node.command("devices", "reset", SMALL).stderr

    # The same slot has another id now, and this driver has each minor in a file of its own.
    for below, minor in (("gi1", 500), ("gi1/ci0", 501)):
        file = f"/proc/driver/nvidia/capabilities/gpu0/mig/{below}/access"
        gpus.host.write(file, f"DeviceFileMinor: {minor}\nDeviceFileMode: 292\n")
    gpus.host.update(0, instances=[instance(9, 4, 1)])
    wait_for_names(node, HALF)
    wait_until_equal(lambda: capabilities(node.container(devices)), [500, 501])
    gpus.kubelet.unprepare(claim)
    assert gpus.host.take_changes() == []

    assert node.command("devices", "reset", HALF).returncode == 0
    assert gpus.host.layout(0) == [(9, 4)]
    gpus.host.update(0, instances=[])
    node.agent.wait_for_log("gpu-0 is not offered, because it is in MIG mode")
    gpus.host.update(0, mig_mode=0)
    wait_for_names(node, "gpu-0")


@pytest.mark.concurrency
def test_devices_come_and_go_together_and_the_mode_follows_the_last(node, gpus):
    slices = node.slices(NVIDIA)
    claims = [gpus.claim(HALF), gpus.claim(SMALL, "gpu-0-mig-1g10gb-19-1")]
    with ThreadPoolExecutor() as pool:
        containers = list(pool.map(gpus.container, claims))
    assert len({minor for one in containers for minor in capabilities(one)}) == 6
    assert gpus.host.layout(0) == [(9, 4), (19, 0), (19, 1)]
    assert node.slices(NVIDIA) == slices

    node.restart()
    gpus.wait_for_devices(26)
    gpus.kubelet.unprepare(claims[1])
    wait_until_equal(lambda: gpus.host.layout(0), [(9, 4)])
    gpus.kubelet.unprepare(claims[0])
    wait_until_equal(lambda: gpus.host.layout(0), None)
    assert capabilities(gpus.container(gpus.claim("gpu-0"))) == []
    # Each change has ended NVML's session, and Xids must arrive in the next.
    gpus.host.raise_xid(0, 48)
    wait_for(lambda: len(node.taints(NVIDIA)) == 26)


def test_an_operators_instance_is_worked_around_and_kept(node, gpus):
    gpus.host.update(0, mig_mode=1, instances=[instance(9, 4, 2)])
    wait_for(lambda: "gpu-0" not in node.devices(NVIDIA))
    assert "gpu-0-mig-1g10gb-19-4" not in node.devices(NVIDIA)
    claim = gpus.claim(HALF, OTHER_HALF)
    gpus.kubelet.prepare(claim)
    gpus.kubelet.unprepare(claim)
    wait_until_equal(node.records, [])
    assert gpus.host.layout(0) == [(9, 4)]
    assert not [
        change for change in gpus.host.take_changes() if "gi=2" in change or "Mode" in change
    ]


def test_an_instance_that_appears_between_two_scans_is_not_destroyed(node):
    gpus = NvidiaNode(node, count=1)
    gpus.start(26, mig_on_demand=True, health_interval_ms=3_600_000)
    claim = gpus.claim(SMALL)
    gpus.host.update(0, mig_mode=1, instances=[instance(9, 0, 1, computes=0)])
    with pytest.raises(Refused, match="someone else has made it|MIG layout has changed"):
        gpus.kubelet.prepare(claim)
    wait_until_equal(node.records, [])
    assert gpus.host.layout(0) == [(9, 0)]


def test_a_failure_half_way_is_undone(node, gpus):
    gpus.host.update(calls={"nvmlGpuInstanceCreateComputeInstance": {"result": 23}})
    with pytest.raises(Refused, match="cannot make a compute instance of 3 slices"):
        gpus.kubelet.prepare(gpus.claim(HALF))
    wait_until_equal(node.records, [])
    assert gpus.host.layout(0) is None

    gpus.host.update(calls=None)
    gpus.host.update(0, in_use=True)
    gpus.host.take_changes()
    with pytest.raises(Refused, match="cannot turn MIG mode on for gpu-0.*stop the processes"):
        gpus.kubelet.prepare(gpus.claim(HALF))
    assert gpus.host.take_changes() == ["SetMigMode minor=0 mode=1", "SetMigMode minor=0 mode=0"]


def test_an_instance_in_use_stays_until_its_process_ends(node, gpus):
    claim = gpus.claim(HALF)
    gpus.kubelet.prepare(claim)
    with gpus.host.data() as machine:
        machine["gpus"][0]["instances"][0]["in_use"] = True
    gpus.kubelet.unprepare(claim)
    wait_for(lambda: HALF in node.taints(NVIDIA))
    assert gpus.host.layout(0) == [(9, 4)] and OTHER_HALF not in node.taints(NVIDIA)
    with gpus.host.data() as machine:
        del machine["gpus"][0]["instances"][0]["in_use"]
    gpus.wait_for_taints({})
    assert gpus.host.layout(0) is None


def test_a_whole_gpu_is_taken_out_of_an_idle_mig_mode(node, gpus):
    gpus.host.update(0, mig_mode=1)
    assert "/dev/nvidia0" in gpus.container(gpus.claim("gpu-0")).nodes
    assert gpus.host.layout(0) is None


def test_an_xid_in_one_instance_spares_its_neighbour(node):
    gpus = NvidiaNode(node, "a100", 1)
    gpus.host.update(0, mig_mode=1)
    gpus.start(25, mig_on_demand=True)
    faulty, neighbour = "gpu-0-mig-3g20gb-9-0", "gpu-0-mig-3g20gb-9-4"
    for name in (faulty, neighbour):
        gpus.kubelet.prepare(gpus.claim(name))
    gpus.host.raise_xid(0, 48, gpu_instance=1)
    tainted = wait_for(lambda: node.taints(NVIDIA))
    assert {faulty, "gpu-0-mig-7g40gb-0-0"} <= set(tainted) and neighbour not in tainted


def test_another_gpus_xid_is_heard_while_an_instance_is_made(node):
    gpus = NvidiaNode(node)
    gpus.start(52, mig_on_demand=True)
    gpus.host.update(calls={"nvmlGpuInstanceCreateComputeInstance": {"seconds": 2}})
    with ThreadPoolExecutor() as pool:
        prepared = pool.submit(gpus.kubelet.prepare, gpus.claim(HALF))
        wait_for(lambda: gpus.host.layout(0))
        gpus.host.raise_xid(1, 119)
        prepared.result()
    wait_for(lambda: "gpu-1" in node.taints(NVIDIA))


def test_a_reset_restores_a_layout_that_the_gpu_no_longer_tells(node):
    gpus = NvidiaNode(node, count=1)
    gpus.host.update(0, mig_mode=1, instances=[instance(9, 0, 1), instance(9, 4, 2)])
    gpus.start(2)
    node.agent.stop()
    listing = ("nvmlDeviceGetGpuInstances", "nvmlDeviceGetMigDeviceHandleByIndex")
    gpus.host.update(0, calls={name: {"result": 16} for name in listing})
    node.start()
    gpus.wait_for_taints({HALF: "unknown", OTHER_HALF: "unknown"})
    assert node.command("devices", "reset", HALF).returncode == 0
    assert gpus.host.layout(0) == [(9, 0), (9, 4)]
    gpus.wait_for_taints({})

    gpus.host.update(calls={"nvmlDeviceCreateGpuInstanceWithPlacement": {"result": 23}})
    assert "-C -cgi 9:0,9:4" in node.command("devices", "reset", HALF).stderr
