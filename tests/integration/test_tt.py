"""Tenstorrent chips, boards and trays: what is published, what containers get, and health."""

import contextlib
import shutil
from pathlib import Path

import pytest
from harness.furiosa_host import FuriosaHost
from harness.kubelet import Refused
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TT = "tenstorrent.com"
UNHEALTHY = "unhealthy:NoSchedule"
PCI = "resource.kubernetes.io"


def serve(node, devices, **settings):
    node.install("tt", **{"health_interval_ms": 100, **settings})
    node.start()
    return node.wait_for_devices(devices, TT)


def container_of(node, *devices):
    return node.container(node.kubelet(TT).prepare(node.claim(*devices, driver=TT)))


def nodes_in_spec(node, devices):
    """The agent takes a spec away while its chip is gone."""
    try:
        return set(node.container(devices).nodes)
    except (KeyError, FileNotFoundError):
        return set()


def wait_for_reason(node, device, words):
    stream = node.kubelet(TT).health()
    wait_for(lambda: words in next(stream)[device].message, f"{device} to say {words!r}")


def test_a_real_p150a_has_the_vendors_attributes(node):
    TtHost(node.host_root)
    assert serve(node, 1)["tt-0"]["capacity"] == {"memory": {"value": "32Gi"}}
    assert node.attributes("tt-0", TT) == {
        "vendor": "tenstorrent",
        "unit": "chip",
        "boardName": "p150",
        "model": "p150",
        "boardType": 6,
        "chipArch": "blackhole",
        "uniqueID": str(0x1122334455667788),
        "chipCount": 1,
        "chipID": 0,
        "pciAddress": "0000:c1:00.0",
        "asicID": "1122334455667788",
        "boardSerial": "0000040100000001",
        "firmwareVersion": "19.6.0",
        "driverVersion": "2.9.1-pre",
        f"{PCI}/pciBusID": "0000:c1:00.0",
        f"{PCI}/pcieRoot": "pci0000:c0",
    }
    assert "consumesCounters" not in node.devices(TT)["tt-0"]


def test_each_card_has_its_name_chips_and_memory(node):
    for board in ("n150", "n300", "p100a", "p300a"):
        TtHost(node.host_root, board)
    found = {}
    for name, device in serve(node, 6).items():
        attributes = node.attributes(name, TT)
        keys = ("unit", "boardName", "boardType", "chipArch", "chipCount")
        found[name] = (*(attributes[key] for key in keys), device["capacity"]["memory"]["value"])
    assert found == {
        "tt-0": ("chip", "n150", 3, "wormhole_b0", 1, "12Gi"),
        "tt-1": ("chip", "n300", 4, "wormhole_b0", 2, "24Gi"),
        "tt-2": ("chip", "p100", 5, "blackhole", 1, "28Gi"),
        "tt-3": ("chip", "p300", 7, "blackhole", 1, "32Gi"),
        "tt-4": ("chip", "p300", 7, "blackhole", 1, "32Gi"),
        "tt-board-3": ("board", "p300", 7, "blackhole", 2, "64Gi"),
    }
    assert set(container_of(node, "tt-board-3").nodes) == {f"/dev/tenstorrent/{n}" for n in (3, 4)}
    with pytest.raises(Refused, match="tt-4"):
        container_of(node, "tt-4")


@pytest.mark.parametrize(
    ("board", "bus", "memory"),
    [("galaxy-wormhole", "8", "96Gi"), ("galaxy-blackhole", "4", "256Gi")],
)
def test_a_galaxy_has_trays_that_overlap_their_chips(node, board, bus, memory):
    TtHost(node.host_root, board)
    devices = serve(node, 36)
    chip, tray = node.attributes("tt-10", TT), node.attributes("tt-tray-2", TT)
    assert (chip["trayID"], chip["asicLocation"]) == (2, 3)
    assert chip["pciAddress"] == f"0000:{bus}3:00.0"
    assert (tray["unit"], tray["trayID"], tray["chipDeviceCount"]) == ("tray", 2, 8)
    assert devices["tt-tray-2"]["capacity"]["memory"]["value"] == memory
    assert set(container_of(node, "tt-tray-2").nodes) == {
        f"/dev/tenstorrent/{number}" for number in range(8, 16)
    }
    with pytest.raises(Refused, match="tt-10"):
        container_of(node, "tt-10")
    assert list(container_of(node, "tt-16").nodes) == ["/dev/tenstorrent/16"]


@pytest.mark.alpha_gates_off
def test_without_counters_only_chips_are_offered(node):
    TtHost(node.host_root, "p300a")
    assert set(serve(node, 2)) == {"tt-0", "tt-1"}


def test_a_container_gets_its_node_and_the_hugepages_that_the_host_has(node):
    host = TtHost(node.host_root, "n150", 2)
    host.path("dev/hugepages").rmdir()
    serve(node, 2)
    claim = node.claim("tt-1", driver=TT)
    container = node.container(node.kubelet(TT).prepare(claim))
    assert {path: one["permissions"] for path, one in container.nodes.items()} == {
        "/dev/tenstorrent/1": "rw"
    }
    assert [
        (m["containerPath"], m["hostPath"], m["options"]) for m in container.mounts.values()
    ] == [("/dev/hugepages-1G", "/dev/hugepages-1G", ["rbind", "rw"])]
    assert container.env == {
        "TENSTORRENT_DEVICE_TT_1_RESOURCE_CLAIM": claim.uid,
        "DRA_ADMIN_ACCESS": "false",
        "DRA_RESOURCE_DRIVER_NAME": TT,
        "KUBERNETES_NODE_NAME": node.name,
    }


def test_names_and_claims_follow_chips_through_renumbering(node):
    host = TtHost(node.host_root, "n150", 2)
    serve(node, 2)
    held = node.kubelet(TT).prepare(node.claim("tt-0", driver=TT))
    host.renumber({0: 1, 1: 0})
    wait_until_equal(lambda: nodes_in_spec(node, held), {"/dev/tenstorrent/1"})
    node.restart()
    assert list(container_of(node, "tt-1").nodes) == ["/dev/tenstorrent/0"]
    assert node.attributes("tt-0", TT)["pciAddress"] == host.address(0)


@pytest.mark.concurrency
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (TtHost.hang, "all ones"),
        (TtHost.stall, "heartbeat has stopped"),
        (TtHost.fail_init, "failed to initialise"),
        (TtHost.hold_in_reset, "in reset"),
        (TtHost.remove_node, "/dev/tenstorrent/1 is missing"),
        (TtHost.unbind, "driver is not bound"),
        (TtHost.lose, "left the PCI bus"),
    ],
    ids=["hang", "stall", "failed-init", "in-reset", "no-node", "unbound", "lost"],
)
def test_an_unhealthy_chip_and_its_board_are_tainted_across_a_restart_then_recover(
    node, fault, words
):
    host = TtHost(node.host_root, "p300a")
    with host.beating():
        before = serve(node, 3)
        fault(host, 1)
        wait_for_reason(node, "tt-1", words)
        node.restart()
        # Once the other chip has come and gone, this is the new agent's own verdict.
        unhealthy = {"tt-1": UNHEALTHY, "tt-board-0": UNHEALTHY}
        for celsius, more in ((95, {"tt-0": "degraded:NoSchedule"}), (50, {})):
            host.set_temperature(0, celsius)
            node.wait_for_taints(unhealthy | more, TT)
        host.restore(1)
        wait_until_equal(lambda: node.devices(TT), before)


def test_a_hung_chip_taints_its_own_tray_only(node):
    host = TtHost(node.host_root, "galaxy-blackhole")
    serve(node, 36)
    host.hang(17)
    node.wait_for_taints({"tt-17": UNHEALTHY, "tt-tray-3": UNHEALTHY}, TT)


def test_a_tray_is_offered_once_all_of_its_chips_have_appeared(node):
    host = TtHost(node.host_root, "galaxy-wormhole")
    host.lose(3)
    assert "tt-tray-1" not in serve(node, 34)
    assert node.taints(TT) == {}
    node.agent.wait_for_log("tray-1 is offered only chip by chip, because 7 of its chips")
    host.restore(3)
    node.wait_for_devices(36, TT)


def test_a_chip_that_is_unhealthy_from_the_start_keeps_its_name_when_it_recovers(node):
    host = TtHost(node.host_root, "n150", 3)
    host.hang(0)
    host.stall(1)
    with host.beating():
        serve(node, 3)
        node.wait_for_taints({"tt-0": UNHEALTHY, "tt-1": UNHEALTHY}, TT)
        held = node.kubelet(TT).prepare(node.claim("tt-0", driver=TT))
        host.renumber({0: 7, 1: 8})
        node.wait_for_taints({}, TT)
    assert set(node.devices(TT)) == {"tt-0", "tt-1", "tt-2"}
    wait_until_equal(lambda: nodes_in_spec(node, held), {"/dev/tenstorrent/7"})


def test_a_replaced_board_takes_over_the_names(node):
    host = TtHost(node.host_root, "p300a")
    before = serve(node, 3)
    node.agent.stop()
    host.replace(0, 1)
    node.start()
    serial = f"{host.chips[0].serial:016X}"
    wait_until_equal(lambda: node.attributes("tt-board-0", TT)["boardSerial"], serial)
    assert (set(node.devices(TT)), node.taints(TT)) == (set(before), {})


@pytest.mark.parametrize(("settings", "limit"), [({}, 90), ({"max_celsius": 70}, 70)])
def test_a_hot_chip_is_degraded_until_it_is_well_below_the_limit(node, settings, limit):
    host = TtHost(node.host_root, "p150a", 3)
    serve(node, 3, **settings)
    for position, celsius in enumerate((limit, limit, limit - 1)):
        host.set_temperature(position, celsius)
    node.wait_for_taints(dict.fromkeys(("tt-0", "tt-1"), "degraded:NoSchedule"), TT)
    host.set_temperature(0, limit - 1)
    host.set_temperature(1, limit - 4)
    node.wait_for_taints({"tt-0": "degraded:NoSchedule"}, TT)


def test_a_chip_is_offered_once_it_has_a_node_and_grpc_stays_unloaded(node):
    host = TtHost(node.host_root)
    shutil.rmtree(host.path("dev/tenstorrent"))
    node.install("tt")
    node.start().wait_for_log("0000:c1:00.0 is not offered: its node /dev/tenstorrent/0 is missing")
    assert not list(node.state_dir.rglob("slots.tsv"))
    host.restore(0)
    node.wait_for_devices(1, TT)
    assert list(node.state_dir.rglob("slots.tsv"))
    assert "grpc" not in Path(f"/proc/{node.agent.hosts()['tt']}/maps").read_text()


def test_the_health_timer_runs_only_while_there_are_chips(node):
    def threads():
        names = []
        for file in Path(f"/proc/{node.agent.hosts()['tt']}/task").glob("*/comm"):
            with contextlib.suppress(OSError):
                names.append(file.read_text().strip())
        return names

    node.install("tt")
    node.start().wait_for_log("no devices; idle")
    assert "health-timer" not in threads()
    host = TtHost(node.host_root)
    wait_for(lambda: "health-timer" in threads())
    host.lose(0)
    wait_for(lambda: "health-timer" not in threads())


def test_a_bad_setting_is_refused_by_name(node):
    node.install("tt", reset="sometimes")
    node.start().wait_for_log('reset is "sometimes"; it must be never, on-request or always')


def test_three_vendors_share_a_node(node):
    TpuHost(node.host_root, "v6e", 1)
    TtHost(node.host_root, "galaxy-wormhole")
    FuriosaHost(node.host_root)
    node.install("tpu")
    node.install("furiosa")
    serve(node, 36)
    node.wait_for_devices(60, "npu.furiosa.ai")
    node.wait_for_devices(1, "tpu.google.com")
    wanted = {TT: "tt-0", "npu.furiosa.ai": "npu0", "tpu.google.com": "0"}
    claim = node.claim(*({"driver": driver, "device": name} for driver, name in wanted.items()))
    prepared = [one for driver in wanted for one in node.kubelet(driver).prepare(claim)]
    nodes = set(node.container(prepared).nodes)
    assert nodes >= {"/dev/tenstorrent/0", "/dev/rngd/npu0mgmt", "/dev/vfio/0"}
