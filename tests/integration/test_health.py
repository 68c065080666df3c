"""From a backend's word to taints, Events and the kubelet's health stream."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.build import dra
from harness.kubelet import Refused
from harness.node import ODD
from harness.waiting import wait_for, wait_until_equal

TAINTED = "unhealthy:NoSchedule"


@pytest.mark.parametrize(("policy", "effect"), [("taint", "NoSchedule"), ("Evict", "NoExecute")])
def test_each_state_has_its_taint_and_event_and_clears_by_itself(node, policy, effect):
    node.config["on_unhealthy"] = policy
    node.install("fake", chips=5)
    node.start()
    node.wait_for_devices(5)
    for number, order in enumerate(["degraded", "unhealthy", "gone", "a-typo"]):
        node.tell_chip(f"chip-{number}", order)
    node.wait_for_taints(
        {
            "chip-0": "degraded:NoSchedule",
            "chip-1": f"unhealthy:{effect}",
            "chip-2": f"unhealthy:{effect}",
            "chip-3": "unknown:NoSchedule",
        }
    )
    for number in range(4):
        node.tell_chip(f"chip-{number}", None)
    node.wait_for_taints({})
    reasons = ["DeviceDegraded", "DeviceHealthUnknown"] + ["DeviceHealthy"] * 4
    reasons += ["DeviceUnhealthy"] * 2
    wait_until_equal(lambda: sorted(event["reason"] for event in node.events()), reasons)
    assert any(
        "chip-2 is unhealthy: the device has vanished" in e["message"] for e in node.events()
    )


@pytest.mark.concurrency
@pytest.mark.parametrize("version", ["v1", "v1alpha1"])
def test_the_kubelets_stream_follows_health(node, kubelet, version):
    stream = kubelet.health(version)
    assert [entry.health for entry in next(stream).values()] == [dra.HEALTHY] * 4
    node.tell_chip("chip-2", "unhealthy")
    entry = next(stream)["chip-2"]
    assert (entry.health, entry.device.pool_name) == (dra.UNHEALTHY, node.name)
    assert "says unhealthy" in entry.message
    node.tell_chip("chip-2", None)
    assert next(stream)["chip-2"].health == dra.HEALTHY


def test_at_rest_only_heartbeats_are_sent(node, proxy, kubelet):
    node.tell_chip("chip-0", "degraded")
    wait_for(node.events)
    node.wait_for_taints({"chip-0": "degraded:NoSchedule"})
    stream = kubelet.health()
    first = next(stream)["chip-1"]
    before = proxy.slice_writes(), node.agent.log
    second = next(stream)["chip-1"]
    assert 0 < second.last_updated_time - first.last_updated_time < 15
    assert (proxy.slice_writes(), node.agent.log) == before


def test_a_fault_outlasts_a_restart_without_a_write(node, proxy, kubelet):
    node.tell_chip("chip-0", "gone")
    node.tell_chip("chip-1", "unhealthy")
    node.wait_for_taints({"chip-0": TAINTED, "chip-1": TAINTED})
    published = node.slices()
    node.restart()
    kubelet = node.kubelet()
    node.agent.wait_until_ready()
    assert node.slices() == published
    assert next(kubelet.health())["chip-0"].health == dra.UNHEALTHY
    with pytest.raises(Refused, match="chip-0 has vanished"):
        kubelet.prepare(node.claim("chip-0"))
    node.tell_chip("chip-0", None)
    node.wait_for_taints({"chip-1": TAINTED})


def test_a_taint_keeps_its_time_when_its_slice_is_rewritten(node, kubelet):
    node.tell_chip("chip-0", "unhealthy")
    node.wait_for_taints({"chip-0": TAINTED})
    taint, second = node.devices()["chip-0"]["taints"], int(time.time())
    wait_for(lambda: int(time.time()) > second)
    node.tell_chip("chip-1", "unhealthy")
    node.wait_for_taints({"chip-0": TAINTED, "chip-1": TAINTED})
    assert node.devices()["chip-0"]["taints"] == taint


def test_a_flapping_device_causes_no_storm(node, proxy, kubelet):
    before = proxy.slice_writes()
    for order in itertools.islice(itertools.cycle(["unhealthy", "healthy"]), 400):
        node.tell_chip("chip-0", order)
        node.slices()  # Paces the flapping to what an API server could follow.
    node.agent.wait_for_log("chip-0 is healthy")
    node.wait_for_taints({})
    assert 2 <= proxy.slice_writes() - before <= 8
    assert len(node.events()) <= 8


def test_a_dead_backends_devices_turn_unknown_and_are_never_evicted(node):
    node.config |= {"on_unhealthy": "evict", "timeouts": {"unknown_seconds": 1}}
    node.install("odd")
    node.start()
    node.wait_for_devices(2, ODD)
    node.tell_odd("crash enumerate")
    node.wait_for_taints(dict.fromkeys(["chip-0", "chip-1"], "unknown:NoSchedule"), ODD)
    assert next(node.kubelet(ODD).health())["chip-0"].health == dra.UNKNOWN
    node.tell_odd()
    node.wait_for_taints({}, ODD)


@pytest.mark.concurrency
def test_our_own_reset_is_no_fault_but_a_neighbours_fault_still_is(node):
    node.install("odd")
    orders = ["concurrent", "resets"]
    node.tell_odd(*orders, "hang prepare")
    node.start()
    with ThreadPoolExecutor() as pool:
        resetting = pool.submit(node.kubelet(ODD).prepare, node.claim("chip-0", driver=ODD))
        wait_for(lambda: "prepare" in (node.backend_dir / "odd.so.calls").read_text())
        node.tell_odd(*orders, "hang prepare", "unhealthy")
        node.wait_for_taints({"chip-1": TAINTED}, ODD)
        node.tell_odd(*orders)
        resetting.result()
    node.wait_for_taints({}, ODD)
    assert "chip-0 is unhealthy" not in node.agent.log


def test_a_chips_fault_reaches_its_partitions_and_no_other_chip(node):
    node.install("fake", chips=2, partitions=2)
    node.tell_chip("chip-1", "unhealthy")
    node.start()
    node.wait_for_taints(dict.fromkeys(["chip-1", "chip-1-part-0", "chip-1-part-1"], TAINTED))


def test_a_fault_during_an_outage_is_published_afterwards(node, proxy, kubelet):
    proxy.go_down()
    node.tell_chip("chip-0", "unhealthy")
    node.agent.wait_for_log("publishing .* cannot reach the API server")
    assert node.agent.probe("/healthz")[0] == 200
    assert "not published" in node.agent.probe("/readyz")[1]
    proxy.down = False
    node.wait_for_taints({"chip-0": TAINTED})
    wait_for(node.events)
    assert proxy.refused < 60


@pytest.mark.alpha_gates_off
def test_without_taints_an_unhealthy_device_is_withheld_in_one_write(node, proxy, kubelet):
    before = proxy.slice_writes()
    node.tell_chip("chip-0", "degraded")
    assert "chip-0" not in node.wait_for_devices(3)
    node.restart()
    node.kubelet()
    node.agent.wait_until_ready()
    node.tell_chip("chip-0", None)
    node.wait_for_devices(4)
    assert proxy.slice_writes() - before == 2
    assert node.agent.log.count("drops device taints") == 1


@pytest.mark.alpha_gates_off
def test_without_taints_an_all_or_nothing_group_is_withheld_whole(node):
    node.install("odd")
    node.tell_odd("grouped", "shareable")
    node.start()
    assert "allowMultipleAllocations" not in node.wait_for_devices(2, ODD)["chip-0"]
    node.tell_odd("grouped", "unhealthy")
    node.wait_for_devices(0, ODD)


def test_metrics_show_each_devices_health(node, kubelet):
    node.tell_chip("chip-1", "gone")
    node.wait_for_taints({"chip-1": TAINTED})
    healthy = [node.agent.metric("polydra_device_healthy", device=f"chip-{n}") for n in range(4)]
    assert healthy == [[1], [0], [1], [1]]
