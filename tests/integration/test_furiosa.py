"""FuriosaAI cards and partitions: what is published, what containers get, and health."""

import time

import pytest
from harness.furiosa_host import SHARED_NODES, THERMAL_SLOWDOWN, FuriosaHost
from harness.kubelet import Refused
from harness.waiting import wait_for, wait_until_equal

FURIOSA = "npu.furiosa.ai"
PCI = "resource.kubernetes.io"
UNHEALTHY = "unhealthy:NoSchedule"


def serve(node, devices, **settings):
    node.install("furiosa", health_interval_ms=100, **settings)
    node.start()
    return node.wait_for_devices(devices, FURIOSA)


def prepare(node, *devices):
    return node.kubelet(FURIOSA).prepare(node.claim(*devices, driver=FURIOSA))


def nodes_of(node, *devices):
    return set(node.container(prepare(node, *devices)).nodes)


def capacities(device):
    return {name: one["value"] for name, one in device["capacity"].items()}


def nodes_in_spec(node, devices):
    """The agent takes a spec away while its card is gone."""
    try:
        return set(node.container(devices).nodes)
    except (KeyError, FileNotFoundError):
        return set()


def wait_for_reason(node, device, words):
    stream = node.kubelet(FURIOSA).health()
    wait_for(lambda: words in next(stream)[device].message, f"{device} to say {words!r}")


def test_a_card_has_all_that_the_vendors_driver_published_for_it(node):
    FuriosaHost(node.host_root, "one-socket")
    card = serve(node, 2, partitions=[])["npu0"]
    assert capacities(card) == {"core": "8", "memory": "48Gi"}
    assert "consumesCounters" not in card
    vendors = {
        "arch": {"string": "rngd"},
        "index": {"int": 0},
        "numaNode": {"int": 0},
        "uuid": {"string": "09512C86-0709-4404-8943-414B404A4F44"},
        "driverVersion": {"version": "2025.4.0-dev2+0e9e56a"},
        "pcieBusID": {"string": "0000:17:00.0"},
        f"{PCI}/pcieRoot": {"string": "pci0000:16"},
    }
    assert {name: card["attributes"][name] for name in vendors} == vendors


def test_attributes_show_which_cards_are_near_each_other(node):
    FuriosaHost(node.host_root)
    serve(node, 4, partitions="none")
    cards = [node.attributes(f"npu{number}", FURIOSA) for number in range(4)]
    assert [card["socket"] for card in cards] == [0, 1, 1, 1]
    assert [card["pcieBridge"][5:7] for card in cards] == ["7a", "9a", "9a", "e0"]
    assert node.taints(FURIOSA) == {}, "npu1 has a power cap, which is no fault"


@pytest.mark.parametrize(("product", "gib"), [("rngd", 6), ("rngd-plus", 9)])
def test_a_card_has_partitions_of_one_two_and_four_cores(node, product, gib):
    FuriosaHost(node.host_root, count=1, product=product)
    devices = serve(node, 15)
    sizes = {"npu0": 8, "npu0-cores-4-7": 4, "npu0-cores-2-3": 2, "npu0-cores-5": 1}
    for name, cores in sizes.items():
        assert capacities(devices[name]) == {"core": str(cores), "memory": f"{cores * gib}Gi"}
        attributes = node.attributes(name, FURIOSA)
        assert attributes["unit"] == ("card" if cores == 8 else "partition")
        assert (attributes["coreCount"], attributes["product"]) == (cores, product)


def test_eight_cards_fit_with_all_their_partitions(node):
    FuriosaHost(node.host_root, "eight-cards")
    assert "npu7-cores-7" in serve(node, 120)


@pytest.mark.alpha_gates_off
def test_without_counters_only_cards_are_offered(node):
    FuriosaHost(node.host_root, "one-socket")
    assert set(serve(node, 2)) == {"npu0", "npu1"}


def test_a_card_comes_with_all_of_its_nodes_and_no_others(node):
    host = FuriosaHost(node.host_root, "one-socket")
    host.renumber({0: 10})
    host.remove_node(0, "ch3r")
    serve(node, 30)
    container = node.container(prepare(node, "npu1"))
    assert (len(container.nodes), set(container.nodes)) == (35, set(host.nodes(1)))
    assert {one["permissions"] for one in container.nodes.values()} == {"rw"}
    assert nodes_of(node, "npu10") == set(host.nodes(0)) - {"/dev/rngd/npu10ch3r"}


def test_partitions_get_their_own_cores_and_exclude_what_they_overlap(node):
    FuriosaHost(node.host_root, count=1)
    serve(node, 15)
    for name, cores in {
        "npu0-cores-0-3": ["0", "1", "2", "3", "0-1", "2-3", "0-3"],
        "npu0-cores-4-5": ["4", "5", "4-5"],
        "npu0-cores-7": ["7"],
    }.items():
        suffixes = SHARED_NODES + [f"pe{one}" for one in cores]
        assert nodes_of(node, name) == {f"/dev/rngd/npu0{suffix}" for suffix in suffixes}
    with pytest.raises(Refused, match="npu0-cores-6-7"):
        prepare(node, "npu0-cores-6-7")


def test_names_and_claims_follow_cards_through_renumbering(node):
    host = FuriosaHost(node.host_root, "one-socket")
    serve(node, 30)
    held = prepare(node, "npu0")
    host.renumber({0: 1, 1: 0})
    wait_until_equal(lambda: nodes_in_spec(node, held), set(host.nodes(0)))
    wait_until_equal(lambda: node.attributes("npu0", FURIOSA)["index"], 1)
    node.restart()
    assert "/dev/rngd/npu0pe2" in nodes_of(node, "npu1-cores-2")


@pytest.mark.concurrency
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (FuriosaHost.kill, "device_state is 1,"),
        (FuriosaHost.stall, "heartbeat has stopped"),
        (FuriosaHost.remove_node, "/dev/rngd/npu1mgmt is missing"),
        (FuriosaHost.unbind, "no driver is bound"),
        (FuriosaHost.lose, "vanished"),
    ],
    ids=["dead", "stall", "no-node", "unbound", "lost"],
)
def test_an_unhealthy_card_and_its_partitions_are_tainted_across_a_restart(node, fault, words):
    host = FuriosaHost(node.host_root, "one-socket")
    with host.beating():
        before = serve(node, 6, partitions=[4])
        fault(host, 1)
        wait_for_reason(node, "npu1", words)
        node.restart()
        # Once the other card has come and gone, this is the new agent's own verdict.
        unhealthy = {name: UNHEALTHY for name in before if name.startswith("npu1")}
        slowed = dict.fromkeys(before, "degraded:NoSchedule")
        for reasons, others in ((THERMAL_SLOWDOWN, slowed), (0, {})):
            host.throttle(0, reasons)
            node.wait_for_taints(others | unhealthy, FURIOSA)
        host.restore(1)
        wait_until_equal(lambda: node.devices(FURIOSA), before)


def test_advice_about_a_dead_card_fits_its_driver_and_names_the_vendors_tool(node):
    host = FuriosaHost(node.host_root, count=2)
    serve(node, 2, partitions=[])
    host.write(f"{host.class_dir(1)}/version", "1.0.0, 0")
    host.kill(0)
    host.kill(1)
    node.wait_for_taints({"npu0": UNHEALTHY, "npu1": UNHEALTHY}, FURIOSA)
    health = next(node.kubelet(FURIOSA).health())
    assert ["early 2024" in health[name].message for name in ("npu0", "npu1")] == [False, True]
    assert "'furiosa-smi drain set PCI_ADDRESS'" in node.command("devices", "reset", "npu0").stderr


def test_a_counter_that_read_all_ones_for_a_while_is_not_taken_for_a_heartbeat(node):
    host = FuriosaHost(node.host_root, "one-socket")
    serve(node, 2, partitions=[])
    # In all, longer than a heartbeat may stand still.
    for count in (0xFFFFFFFF, host.cards[0].heartbeat):
        host.write(f"{host.class_dir(0)}/heartbeat", count)
        time.sleep(2.5)
    assert node.taints(FURIOSA) == {}


def test_only_heat_among_the_reasons_to_throttle_degrades_a_card(node):
    host = FuriosaHost(node.host_root, "one-socket")
    serve(node, 2, partitions=[])
    host.throttle(0, 0x1FF & ~THERMAL_SLOWDOWN)
    host.throttle(1, THERMAL_SLOWDOWN)
    node.wait_for_taints({"npu1": "degraded:NoSchedule"}, FURIOSA)
    host.throttle(1, 0)
    node.wait_for_taints({}, FURIOSA)


def test_a_replaced_card_takes_over_the_names(node):
    host = FuriosaHost(node.host_root, count=1)
    before = serve(node, 15)
    uuid = "00000000-1111-4222-8333-444444444444"
    host.replace(0, uuid)
    wait_until_equal(lambda: node.attributes("npu0-cores-3", FURIOSA)["uuid"], uuid)
    node.wait_for_taints({}, FURIOSA)
    assert set(node.devices(FURIOSA)) == set(before)


def test_sizes_that_are_no_longer_offered_go_without_a_taint(node):
    FuriosaHost(node.host_root, count=1)
    serve(node, 15)
    node.config["backends"]["furiosa"]["partitions"] = [4]
    node.restart()
    assert set(node.wait_for_devices(3, FURIOSA)) == {"npu0", "npu0-cores-0-3", "npu0-cores-4-7"}
    assert node.taints(FURIOSA) == {}


def test_a_card_is_offered_once_it_is_enabled_and_a_warboy_never(node):
    host = FuriosaHost(node.host_root, "one-socket")
    host.unbind(0)
    host.write(f"{host.pci_dir(1)}/device", "0x0000")
    node.install("furiosa")
    node.start().wait_for_log("card 0000:17:00.0 is not offered: no driver is bound")
    node.agent.wait_for_log("0000:43:00.0 is left out: its PCI device id 0000")
    assert not list(node.state_dir.rglob("slots.tsv"))
    host.restore(0)
    node.wait_for_devices(15, FURIOSA)


def test_a_bad_size_is_refused_by_name(node):
    node.install("furiosa", partitions=[2, 3])
    node.start().wait_for_log('partitions has "3"; it must list sizes of 1, 2 or 4')
