"""What comes from Tenstorrent's fabric manager, and life without it."""

import re
import shutil
import socketserver
import struct
import threading
from pathlib import Path

import pytest
from harness.build import BACKENDS
from harness.fabric_agent import (
    REMOTE,
    Asic,
    FabricAgent,
    FabricController,
    Topology,
    galaxy_revision_c,
    t3k,
)
from harness.kubelet import Refused
from harness.protobuf import message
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


class NameServer(socketserver.UDPServer):
    """Knows no name until `knows` is set, and then answers each with 127.0.0.1."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.knows = False

    def finish_request(self, request, client_address):
        query, connection = request
        question = query[12 : query.index(0, 12) + 5]
        found = self.knows and question[-4:-2] == b"\0\1"
        header = struct.pack("!5H", 0x8180 if self.knows else 0x8183, 1, found, 0, 0)
        record = struct.pack("!3HIH4B", 0xC00C, 1, 1, 0, 4, 127, 0, 0, 1) if found else b""
        connection.sendto(query[:2] + header + question + record, client_address)


def test_a_name_that_does_not_resolve_yet_is_looked_up_again(node, fabric, request):
    names = NameServer()
    threading.Thread(target=names.serve_forever).start()
    request.addfinalizer(names.server_close)
    request.addfinalizer(names.shutdown)
    address = f"dns://127.0.0.1:{names.server_address[1]}/fabric-agent.test:{fabric.port}"
    node.install("tt", fabric_address=address)
    node.start().wait_for_log("does not answer.*devices lack its attributes")
    wait_for_values(node, "remoteChipIDs", [None] * 4)
    assert fabric.calls == 0
    names.knows = True
    wait_for_values(node, "remoteChipIDs", ["4", "5", "7", "6"])


def test_links_and_remote_chips_are_measured_only_while_the_agent_knows_them(node, host, fabric):
    def readings():
        found = {}
        for line in node.agent.probe("/metrics")[1].splitlines():
            if re.match(r'polydra_device_(ethernet|remote).*device="tt-0"', line):
                part = re.search(r'part="(.*?)"', line)
                found[part[1] if part else line.partition("{")[0]] = float(line.split()[-1])
        return found

    def expect(channels, remote_chips):
        totals = {"ethernet_links": len(channels), "remote_chips": remote_chips}
        expected = {f"polydra_device_{name}": value for name, value in totals.items()}
        wait_until_equal(readings, expected | dict.fromkeys(channels, 1))

    node.config["metrics"] = {"interval_seconds": 1}
    node.start()
    own = [f"eth{channel}" for channel in (0, 1, 8, 9, 12, 13)]
    expect(own + [f"remote-eth{channel}" for channel in (0, 1, 16, 17)], 1)
    first = t3k(host).asics[0]
    fabric.announce(Topology([first], from_sysfs=True))
    wait_until_equal(readings, {})
    fabric.announce(Topology([first], exits=[(first.unique_id, 77)]))
    expect(["eth0", "eth1"], 0)
    fabric.stop()
    wait_until_equal(readings, {})


def meshes(node):
    return {
        name: device["attributes"]["chipIDs"]["string"]
        for name, device in node.devices(TT).items()
        if "mesh" in name
    }


@pytest.mark.parametrize("first_location", [0, 1])
def test_a_galaxy_of_revision_c_has_the_meshes_whose_links_are_up(node, request, first_location):
    host = TtHost(node.host_root, "galaxy-blackhole")
    topology = galaxy_revision_c(host, first_location)
    fabric = FabricAgent(topology)
    request.addfinalizer(fabric.stop)
    node.install("tt", fabric_address=fabric.address, health_interval_ms=100)
    node.start()
    expected = {
        "tt-mesh-4x2h-8": "8,9,12,13,4,5,0,1",
        "tt-mesh-4x2h-10": "10,11,14,15,6,7,2,3",
        "tt-mesh-4x2h-27": "27,26,31,30,23,22,19,18",
        "tt-mesh-4x2h-25": "25,24,29,28,21,20,17,16",
    }
    wait_until_equal(lambda: meshes(node), expected)
    attributes = node.attributes("tt-mesh-4x2h-8", TT)
    assert "trayID" not in attributes
    assert (
        attributes.items()
        >= {
            "unit": "mesh",
            "meshName": "4x2_Mesh_horizontal",
            "meshShape": "4x2",
            "meshRows": 4,
            "meshCols": 2,
            "trayIDs": "2,1",
            "chipCount": 8,
            "chipDeviceCount": 8,
            "uniqueID": str(host.chips[8].asic_id),
        }.items()
    )

    kubelet, claim = node.kubelet(TT), node.claim("tt-mesh-4x2h-8", driver=TT)
    nodes = node.container(kubelet.prepare(claim)).nodes
    assert set(nodes) == {host.node(position) for position in (8, 9, 12, 13, 4, 5, 0, 1)}
    with pytest.raises(Refused, match="tt-tray-1"):
        kubelet.prepare(node.claim("tt-tray-1", driver=TT))
    host.hang(31)
    unhealthy = ["tt-31", "tt-tray-4", "tt-mesh-4x2h-27"]
    node.wait_for_taints(dict.fromkeys(unhealthy, "unhealthy:NoSchedule"), TT)
    host.restore(31)

    # The mesh that is held stays, with a taint that does not spread to its chips.
    for a, b in ((12, 4), (25, 24)):
        topology.links.remove((host.chips[a].asic_id, host.chips[b].asic_id))
    fabric.announce(topology)
    node.agent.wait_for_log("chip 1 of tray 2 is not offered: .*no link between tt-12 and tt-4")
    node.wait_for_taints({"tt-mesh-4x2h-8": "unhealthy:NoSchedule"}, TT)
    wait_until_equal(lambda: set(meshes(node)), set(expected) - {"tt-mesh-4x2h-25"})
    host.leave_dma_buffers(13)
    kubelet.unprepare(claim)
    assert not list(host.path("dev/hugepages-1G").iterdir())

    topology.revision_c = False
    fabric.announce(topology)
    wait_until_equal(lambda: meshes(node), {})


def test_the_controller_tells_a_host_its_group_and_that_outlasts_an_outage(node, host, request):
    own = f"{node.name.upper()}.example.com"
    controller = FabricController({"other": ["x", "y"], "Row 1/Ring": ["0-b", own, "0-a", "0-c"]})
    request.addfinalizer(controller.stop)
    features = node.root / "features"
    features.mkdir()
    node.config["labels"] = {"feature_dir": str(features)}
    node.install("tt", fabric_controller_address=controller.address)
    node.start()
    wait_for_values(node, "hostGroup", ["0-a"] * 4)
    wait_for_values(node, "hostGroupSize", [4] * 4)
    assert controller.questions[0] == message((1, 3))
    expected = {
        "polydra.dev/tt.host-group=0-a",
        f"{TT}/fabric.group=row-1-ring",
        f"{TT}/fabric.group-size=4",
        f"{TT}/fabric.pod=row-1-ring-pod_0",
        f"{TT}/fabric.pod-size=2",
        f"{TT}/fabric.connected-hosts=2",
        f"{TT}/fabric.source=psd-fsd",
        f"{TT}/datacenter.hall=hall-1",
        f"{TT}/datacenter.aisle=a",
        f"{TT}/datacenter.rack=12",
        f"{TT}/datacenter.shelf-u=1",
    }
    wait_for((features / "polydra-tt").exists)
    wait_until_equal(lambda: expected - set((features / "polydra-tt").read_text().split()), set())

    controller.stop()
    node.restart().wait_for_log("fabric controller .*does not answer.*its last answer stands")
    wait_for_values(node, "hostGroup", ["0-a"] * 4)


def test_a_node_whose_name_fits_no_host_or_two_is_in_no_group(node, host, request):
    controller = FabricController({"ring": [f"{node.name}.a", f"{node.name}.b", "c"]})
    request.addfinalizer(controller.stop)
    node.install("tt", fabric_controller_address=controller.address)
    node.start().wait_for_log("knows no host of this node's name.*fabric_controller_address")
    wait_for_values(node, "hostGroup", [None] * 4)
