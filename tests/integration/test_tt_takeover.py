"""Taking over the claims that Tenstorrent's own driver prepared."""

import json

import pytest
from harness.build import dra
from harness.fabric_agent import FabricAgent, galaxy_revision_c
from harness.kubelet import Refused
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TT = "tenstorrent.com"
KIND = f"k8s.{TT}/tenstorrent"


class VendorDriver:
    """Leaves the files of tt-dra-driver, and the kubelet's record of its answers."""

    def __init__(self, node):
        self.node = node
        self.checkpoint = node.kubelet_dir / "plugins" / TT / "checkpoint.json"
        self.answers, self._prepared = {}, {}
        self.checkpoint.parent.mkdir(parents=True)
        node.cdi_dir.mkdir()
        self.spec("common").write_text(f"kind: {KIND}\n")

    def spec(self, suffix):
        return self.node.cdi_dir / f"k8s.{TT}-tenstorrent_{suffix}.yaml"

    def prepare(self, name, *numbers, admin=False):
        claim = self.node.claim({"device": name, "adminAccess": admin or None}, driver=TT)
        answer = {
            "request_names": ["chips"],
            "pool_name": self.node.name,
            "device_name": name,
            "cdi_device_ids": [f"{KIND}=common", f"{KIND}={claim.uid}-{name}"],
        }
        nodes = [{"path": path, "type": "c", "permissions": "rw"} for path in paths(*numbers)]
        self._prepared[claim.uid] = [
            {**answer, "ContainerEdits": {"deviceNodes": nodes}, "AdminAccess": admin}
        ]
        checkpoint = {"checksum": 1, "v1": {"preparedClaims": self._prepared}}
        self.checkpoint.write_text(json.dumps(checkpoint))
        self.spec(claim.uid).write_text(f"kind: {KIND}\n")
        self.answers[claim] = [dra.Device(**answer)]
        self.node.write_kubelet_state(self.answers, TT)
        return claim

    def nodes_at_restart(self, claim):
        """Empty until the agent has written the claim's spec anew."""
        try:
            return set(self.node.resolve(self.answers[claim][0].cdi_device_ids[1:]).nodes)
        except KeyError:
            return set()


def paths(*numbers):
    return {f"/dev/tenstorrent/{number}" for number in numbers}


def take_over(node, claims, **settings):
    node.install("tt", **settings)
    node.start()
    wait_until_equal(lambda: node.agent.log.count("adopted claim"), claims)
    return node.kubelet(TT)


def test_a_held_chip_keeps_the_vendors_name_its_buffers_and_its_pod(node):
    host = TtHost(node.host_root, "n300", 4)
    vendor = VendorDriver(node)
    old = vendor.prepare("tt-2", 3)
    monitor = vendor.prepare("tt-0", 0, admin=True)
    checkpoint, in_use = vendor.checkpoint.read_text(), host.leave_dma_buffers(2)
    kubelet = take_over(node, 2)

    node.wait_for_devices(4, TT)
    addresses = [node.attributes(f"tt-{number}", TT)["pciAddress"] for number in range(4)]
    assert addresses == [host.address(position) for position in range(4)]
    wait_until_equal(lambda: vendor.nodes_at_restart(old), paths(3))
    with pytest.raises(Refused, match="tt-2"):
        kubelet.prepare(node.claim("tt-2", driver=TT))
    free = kubelet.prepare(node.claim("tt-0", "tt-3", driver=TT))
    assert set(node.container(free).nodes) == paths(0, 2)
    assert {file.name for file in host.path("dev/hugepages-1G").iterdir()} == in_use

    kubelet.unprepare(old)
    kubelet.unprepare(monitor)
    assert not list(node.cdi_dir.glob("k8s.*"))
    assert not list(host.path("dev/hugepages-1G").iterdir())
    node.write_kubelet_state({}, TT)
    node.restart()
    again = node.kubelet(TT).prepare(node.claim("tt-2", driver=TT))
    assert set(node.container(again).nodes) == paths(3)
    assert vendor.checkpoint.read_text() == checkpoint


def test_a_card_that_the_vendor_calls_a_tray_is_held_by_its_device_nodes(node):
    TtHost(node.host_root, "p300a")
    TtHost(node.host_root, "p150a")
    vendor = VendorDriver(node)
    board, card = vendor.prepare("tt-tray-1", 0, 1), vendor.prepare("tt-tray-2", 2)
    kubelet = take_over(node, 2)
    wait_until_equal(lambda: vendor.nodes_at_restart(board), paths(0, 1))
    wait_until_equal(lambda: vendor.nodes_at_restart(card), paths(2))
    assert not kubelet.can_prepare(node.claim("tt-1", driver=TT))
    assert not kubelet.can_prepare(node.claim("tt-2", driver=TT))


def test_the_chips_of_a_mesh_are_held_even_before_the_fabric_agent_answers(node):
    fabric = FabricAgent(galaxy_revision_c(TtHost(node.host_root, "galaxy-blackhole")))
    fabric.stop()
    vendor, chips = VendorDriver(node), (8, 9, 12, 13, 4, 5, 0, 1)
    mesh = vendor.prepare("tt-mesh-4x2h-8", *chips)
    kubelet = take_over(node, 1, fabric_address=fabric.address)
    assert not kubelet.can_prepare(node.claim("tt-12", driver=TT))
    fabric.start()
    try:
        wait_until_equal(lambda: vendor.nodes_at_restart(mesh), paths(*chips))
    finally:
        fabric.stop()
    kubelet.unprepare(mesh)
    assert kubelet.can_prepare(node.claim("tt-12", driver=TT))


def test_a_corrupt_checkpoint_is_reported_and_chips_are_served(node):
    TtHost(node.host_root, "p150a", 2)
    vendor = VendorDriver(node)
    vendor.prepare("tt-0", 0)
    vendor.checkpoint.write_text(vendor.checkpoint.read_text()[:60])
    node.install("tt")
    node.start().wait_for_log("checkpoint.json of Tenstorrent's driver is corrupt.*drain the node")
    wait_for(lambda: node.devices(TT))
    assert node.kubelet(TT).can_prepare(node.claim("tt-1", driver=TT))
    assert not node.kubelet(TT).can_prepare(node.claim("tt-0", driver=TT))


def test_an_adopted_half_of_a_p300_keeps_its_pods_own_mesh_descriptor(node):
    TtHost(node.host_root, "p300a", 2)
    vendor = VendorDriver(node)
    old = vendor.prepare("tt-0", 0)
    node.install("tt")
    node.start()
    wait_until_equal(lambda: vendor.nodes_at_restart(old), paths(0))
    variable = "TT_MESH_GRAPH_DESC_PATH"
    assert variable not in node.resolve(vendor.answers[old][0].cdi_device_ids[1:]).env
    assert variable in node.container(node.kubelet(TT).prepare(node.claim("tt-1", driver=TT))).env
