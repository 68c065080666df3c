"""Attributes from Tenstorrent's fabric agent, and life without it."""

import re
import shutil
from pathlib import Path

import pytest
from harness.build import BACKENDS
from harness.fabric_agent import REMOTE, Asic, FabricAgent, Topology, t3k
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TT = "tenstorrent.com"
FIRST_ID = 10226774059


@pytest.fixture
def host(node):
    return TtHost(node.host_root, "n300", 4)


@pytest.fixture
def fabric(request, node, host):
    agent = FabricAgent(t3k(host), watches=getattr(request, "param", True))
    node.install("tt", fabric_address=agent.address, health_interval_ms=100)
    yield agent
    agent.stop()


def wait_for_values(node, name, values):
    """Of tt-0 to tt-3."""

    def read():
        return [node.attributes(f"tt-{number}", TT).get(name) for number in range(4)]

    node.wait_for_devices(4, TT)
    wait_until_equal(read, values)


def test_four_n300_are_published_as_by_the_vendors_driver(node, fabric):
    node.start()
    wait_for_values(node, "chipID", [0, 1, 3, 2])
    wait_for_values(node, "linkedChipIDs", ["1,2", "0,3", "1,2", "0,3"])
    expected = {
        "uniqueID": "10226774183",
        "remoteChipIDs": "6",
        "remoteUniqueIDs": str(10226774183 + REMOTE),
        "trayID": 3,
        "asicLocation": 0,
        "chipCount": 2,
        "linkCount": 6,
        "fabricGroup": str(FIRST_ID),
        "exitLinkCount": 0,
        "peerUniqueIDs": "",
    }
    attributes = node.attributes("tt-3", TT)
    assert {name: attributes[name] for name in expected} == expected
    assert "hostLink" not in attributes
    assert node.devices(TT)["tt-3"]["capacity"]["memory"]["value"] == "24Gi"
    assert re.findall(r"fabric-\d+", node.agent.probe("/")[1]) == ["fabric-0"]


@pytest.mark.concurrency
@pytest.mark.parametrize("fabric", [True, False], ids=["watched", "polled"], indirect=True)
def test_recabling_changes_groups_and_shows_the_other_host(node, host, fabric):
    node.start()
    wait_for_values(node, "fabricGroup", [str(FIRST_ID)] * 4)
    topology = t3k(host)
    ids = [asic.unique_id for asic in topology.asics]
    topology.links.remove((ids[0], ids[2]))
    topology.links.remove((ids[1], ids[3]))
    topology.links += [(b, a) for a, b in topology.links if a == ids[6]]
    topology.exits = [(ids[4], 77), *((ids[2], 2**64 - n) for n in range(1, 5))]
    fabric.announce(topology)
    wait_for_values(node, "fabricGroup", [str(ids[0])] * 2 + [str(ids[2])] * 2)
    wait_for_values(node, "hostLink", ["77", "77", str(ids[2]), str(ids[2])])
    wait_for_values(node, "exitLinkCount", [2, 0, 0, 8])
    three_that_fit = ",".join(str(2**64 - n) for n in (4, 3, 2))
    wait_for_values(node, "peerUniqueIDs", ["77", "", "", three_that_fit])


@pytest.mark.concurrency
def test_chips_are_served_before_during_and_after_the_agent(node, fabric):
    fabric.stop()
    node.start().wait_for_log("does not answer.*devices lack its attributes")
    wait_for_values(node, "remoteChipIDs", [None] * 4)
    assert node.kubelet(TT).can_prepare(node.claim("tt-0", driver=TT))

    fabric.start()
    wait_for_values(node, "remoteChipIDs", ["4", "5", "7", "6"])
    with_fabric = node.devices(TT)

    fabric.stop()
    node.restart().wait_for_log("does not answer.*its last answer stands")
    assert node.kubelet(TT).can_prepare(node.claim("tt-1", driver=TT))
    assert node.devices(TT) == with_fabric


def test_an_answer_without_a_topology_changes_nothing(node, fabric):
    node.start()
    wait_for_values(node, "trayID", [1, 2, 4, 3])
    for topology, words in (
        (Topology(discovered=False), "has discovered no chips yet"),
        (Topology(error="link training failed"), "discovery failed: link training failed"),
    ):
        fabric.announce(topology)
        node.agent.wait_for_log(f"{words}; its last answer stands")
    assert node.attributes("tt-0", TT)["trayID"] == 1


def test_an_agent_that_sees_only_sysfs_takes_nothing_away(node, host, fabric):
    address = host.address(0).removeprefix("0000:").upper()
    fabric.announce(Topology([Asic(5, 9, 1, pci_address=address, memory=0, arch="")]))
    node.start()
    wait_for_values(node, "chipID", [9, 1, 3, 2])
    attributes = node.attributes("tt-0", TT)
    assert (attributes["chipCount"], attributes["chipArch"]) == (2, "wormhole_b0")
    assert node.devices(TT)["tt-0"]["capacity"]["memory"]["value"] == "24Gi"


def test_a_replaced_card_does_not_inherit_the_old_ones_ids(node, host, fabric):
    node.start()
    wait_for_values(node, "trayID", [1, 2, 4, 3])
    fabric.stop()
    node.agent.wait_for_log("does not answer")
    host.replace(0)
    wait_until_equal(lambda: node.attributes("tt-0", TT)["uniqueID"], str(host.chips[0].serial))


def test_on_a_node_without_chips_the_agent_is_not_asked(node, host, fabric):
    host.write(f"{host.pci_dir(0)}/device", "0xfaca")
    for position in (1, 2, 3):
        host.lose(position)
    node.start().wait_for_log("faca is neither Wormhole nor Blackhole")
    assert "grpc" not in Path(f"/proc/{node.agent.hosts()['tt']}/maps").read_text()
    assert fabric.calls == 0


def test_a_copy_of_the_backend_needs_a_safe_copy_of_its_fabric_library(node, fabric):
    (node.backend_dir / "tt.so").unlink()
    shutil.copy(BACKENDS / "tt.so", node.backend_dir)
    node.start().wait_for_log("tt/fabric.so is missing; install it together with tt.so")
    node.wait_for_devices(4, TT)

    staging = shutil.copytree(BACKENDS / "tt", node.root / "tt")
    (staging / "fabric.so").chmod(0o777)
    library = staging.rename(node.backend_dir / "tt") / "fabric.so"
    node.agent.wait_for_log("fabric.so.*others than its owner can write")
    assert fabric.calls == 0

    library.chmod(0o755)
    wait_for(lambda: "fabricGroup" in node.attributes("tt-0", TT))
