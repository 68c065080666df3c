"""Which TPU chips are found, and how they are followed when their nodes change."""

import re
from pathlib import Path

import pytest
from harness.kubelet import Refused
from harness.tpu_host import Model
from harness.tpu_node import TPU, TpuNode, geometry, vfio
from harness.waiting import wait_until_equal


@pytest.fixture
def tpu(node):
    return TpuNode(node)


@pytest.mark.parametrize(
    ("chip", "count", "memory", "expected"),
    [
        ("v2", 4, "8Gi", "v2-8 2x2 - -"),
        ("v3", 4, "16Gi", "v3-8 2x2 - -"),
        ("v4", 4, "32Gi", "v4-8 2x2 2,2,1 1,1,1"),
        ("v4lite", 4, "8Gi", "v4lite-4 2x2 - -"),
        ("v5e", 8, "16Gi", "v5litepod-8 2x4 2,4,1 1,1,1"),
        ("v5p", 4, "95Gi", "v5p-8 2x2x1 2,2,1 1,1,1"),
        ("v6e", 1, "32Gi", "v6e-1 1x1 1,1,1 1,1,1"),
        ("tpu7x", 4, "192Gi", "tpu7x-8 2x2x1 2,2,1 1,1,1"),
        ("tpu8i", 4, "288Gi", "tpu8i-8 2x2x1 - -"),
        ("tpu8t", 4, "216Gi", "tpu8t-8 2x2x1 - -"),
    ],
)
def test_the_pci_id_alone_gives_the_type_and_memory(node, tpu, chip, count, memory, expected):
    tpu.serve(chip, count)
    assert {d["capacity"]["memory"]["value"] for d in node.devices(TPU).values()} == {memory}
    assert geometry(tpu.container().env) == expected


def test_a_tpu8_may_keep_the_name_that_it_was_given_before_it_was_known(tpu):
    tpu.serve("tpu8t", 4, accelerator="tpu8x")
    assert tpu.container().env["TPU_ACCELERATOR_TYPE"].startswith("tpu8x-")


@pytest.mark.parametrize("functions", [1, 2])
def test_a_newer_chip_is_all_the_functions_of_its_slot(tpu, functions):
    tpu.serve(Model(0x00F0, functions=functions), 4, accelerator="tpu9x", chip_count=4)
    assert set(tpu.container("0").nodes) == vfio(*range(functions))
    assert set(tpu.container().nodes) == vfio(*range(4 * functions))


def test_pairs_follow_pci_addresses_where_the_groups_are_shuffled(tpu):
    tpu.plug().renumber({0: 2, 1: 0, 2: 3, 3: 1})
    tpu.start(devices=4)
    assert tpu.attribute("pair") == {"2": 0, "0": 0, "3": 1, "1": 1}


def test_chips_are_ranked_have_their_own_uuid_and_leave_other_groups_alone(tpu):
    host = tpu.plug(first_number=8)
    host.add_other_vfio_device(3)
    host.add_other_vfio_device(12, vendor=0x10DE, device=0x2330)
    tpu.start(devices=4)
    assert tpu.attribute("index") == {"8": 0, "9": 1, "10": 2, "11": 3}
    uuids = set(tpu.attribute("uuid").values())
    assert len(uuids) == 4
    assert all(re.fullmatch(r"tpu-\w{8}(-\w{4}){3}-\w{12}", uuid) for uuid in uuids)
    assert set(tpu.container().nodes) == vfio(8, 9, 10, 11)


def test_names_and_claims_follow_chips_that_swap_numbers(node, tpu):
    host = tpu.serve()
    before = tpu.attribute("uuid"), tpu.attribute("index")
    claim = tpu.claim("0")
    devices = tpu.kubelet.prepare(claim)
    node.agent.stop()
    host.renumber({0: 1, 1: 0})
    tpu.start()
    wait_until_equal(lambda: set(node.container(devices).nodes), vfio(1))
    assert set(tpu.container("1").nodes) == vfio(0)
    assert (tpu.attribute("uuid"), tpu.attribute("index")) == before


@pytest.mark.parametrize("chip", ["v4", "v6e"])
def test_no_claim_reaches_the_chip_that_took_a_vanished_ones_number(node, tpu, chip):
    host = tpu.serve(chip)
    names, indexes, first_node = list(node.devices(TPU)), tpu.attribute("index"), host.nodes(0)[0]
    claim = tpu.claim(names[0])
    tpu.kubelet.prepare(claim)
    node.agent.stop()
    host.lose(0)
    host.renumber({1: 0, 2: 1, 3: 2})
    tpu.start()
    tpu.wait_for_health({names[0]: "unhealthy"})
    wait_until_equal(node.specs, [])
    with pytest.raises(Refused, match=names[0]):
        tpu.kubelet.prepare(claim)
    assert first_node in tpu.container(names[1]).nodes
    assert tpu.attribute("index") == indexes
    assert set(tpu.attribute("chipCount").values()) == {4}


@pytest.mark.parametrize("chip", ["v4", "v6e"])
@pytest.mark.parametrize("at_first", ["nothing", "sysfs"])
def test_chips_that_appear_later_are_published_without_a_restart(node, tpu, chip, at_first):
    if at_first == "sysfs":
        host = tpu.plug(chip)
        for position in range(4):
            host.remove_node(position)
    tpu.start()
    node.agent.wait_for_log("no devices; idle")
    assert node.devices(TPU) == {}
    host = tpu.plug(chip)
    names = [Path(host.nodes(position)[0]).name for position in range(4)]
    indexes = {name: index for index, name in enumerate(names)}
    wait_until_equal(lambda: (tpu.attribute("index"), node.taints(TPU)), (indexes, {}), timeout=8)
    assert tpu.container().env["TPU_TOPOLOGY"] == "2x2"


def test_nodes_replaced_under_an_idle_agent_are_used_and_none_is_held_open(node, tpu):
    host = tpu.serve()
    assert set(tpu.container().nodes) == vfio(0, 1, 2, 3)
    for process in (node.agent.process.pid, node.agent.hosts()["tpu"]):
        opened = [link.resolve() for link in Path(f"/proc/{process}/fd").iterdir()]
        assert not [path for path in opened if host.path("dev") in path.parents and path.is_file()]
    for position in range(4):
        host.unbind(position)
    tpu.wait_for_health(dict.fromkeys("0123", "unhealthy"))
    host.renumber({position: 20 + position for position in range(4)})
    tpu.wait_for_health({})
    assert set(tpu.container("2", "3").nodes) == vfio(22, 23)
    assert set(node.devices(TPU)) == set("0123")
