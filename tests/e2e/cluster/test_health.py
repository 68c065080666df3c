"""A chip fails under a pod."""

import pytest
from harness.cluster import request
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal

TPU = "tpu.google.com"


def test_a_fault_shows_in_taint_event_and_pod_and_outlasts_a_restart(fake):
    pod = fake.run_pod()
    wait_until_equal(pod.health, ["Healthy"])
    fake.tell_chip("chip-0", "unhealthy")
    wait_until_equal(pod.health, ["Unhealthy"])
    assert [event["reason"] for event in wait_for(fake.events)] == ["DeviceUnhealthy"]
    fake.agent.stop()
    fake.serve()
    assert fake.taints() == {"chip-0": "unhealthy:NoSchedule"}
    wait_until_equal(pod.health, ["Unhealthy"])
    fake.tell_chip("chip-0", None)
    wait_until_equal(pod.health, ["Healthy"])
    fake.wait_for_taints({})
    assert pod.container["restartCount"] == 0


def test_evict_ends_only_the_pod_whose_chip_is_unhealthy(node):
    node.config["on_unhealthy"] = "evict"
    node.install("fake", chips=2)
    node.serve()
    victim, bystander = (node.run_pod(request(where=f"a.index == {n}")) for n in range(2))
    node.tell_chip("chip-1", "degraded")
    node.tell_chip("chip-0", "gone")
    wait_for(lambda: not victim.exists(), timeout=60)
    assert bystander.run("ls /dev/fake") == "1"
    wait_until_equal(lambda: len(node.records()), 1)


def test_a_vanished_device_node_is_tainted_by_its_file_event_without_polling(node):
    """The TPU backend runs with its poll turned off, so only an event can cause a scan."""
    host = TpuHost(node.host_root, "v6e", 8)
    node.install("tpu", "never_polled", log_dir=str(node.root / "tpu_logs"))
    node.serve(TPU)
    # Each chip needs a scan of its own, so a stray scan during startup cannot pass the test.
    for chip in range(8):
        host.remove_node(chip)
        wait_until_equal(lambda: len(node.taints(TPU)), chip + 1)
        wait_until_equal(lambda: len(node.events()), chip + 1)


@pytest.mark.alpha_gates_off
def test_without_alpha_gates_an_unhealthy_chip_is_withheld_and_its_pod_stays(node):
    node.config["on_unhealthy"] = "evict"
    node.install("fake", chips=1, partitions=2)
    node.serve()
    assert list(node.devices()) == ["chip-0"]
    running = node.run_pod()
    node.tell_chip("chip-0", "unhealthy")
    node.wait_for_devices(0)
    assert running.run("ls /dev/fake") == "0"
    running.delete()
    waiting = node.create_pod(node.request_claim())
    waiting.wait_until_unschedulable()
    node.tell_chip("chip-0", None)
    assert waiting.wait_until_running().run("ls /dev/fake") == "0"
