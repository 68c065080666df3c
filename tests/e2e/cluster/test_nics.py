"""docs/nics.md, with the real scheduler and kubelet, and a stand-in for the NIC's driver."""

import pytest
from harness.api import CLAIMS
from harness.cluster import PODS, request
from harness.furiosa_host import FuriosaHost
from harness.guide import Guide, kubectl
from harness.nic_driver import NicDriver, nic
from harness.waiting import wait_until_equal

FURIOSA, NUMA_NODE = "npu.furiosa.ai", "resource.kubernetes.io/numaNode"
# The cards are below pci0000:7a on NUMA node 0, and below pci0000:9a and pci0000:e0 on node 1.
NICS = [nic("0000:17:00.0", "pci0000:16", 0), nic("0000:e5:00.0", "pci0000:e0", 1)]


@pytest.fixture
def nics(node):
    FuriosaHost(node.host_root, "two-sockets")
    node.mirror_nodes()
    node.install("furiosa")
    node.apply_example("furiosa/deviceclasses.yaml")
    node.serve(FURIOSA)
    driver = NicDriver(node, NICS)
    yield driver
    try:
        # Pods can end only while their NIC's driver runs.
        node.api.delete(PODS)
        wait_until_equal(lambda: node.api.get(PODS)["items"], [])
    finally:
        driver.stop()
        kubectl("delete", "resourceclaimtemplates", "--all")


def test_the_scheduler_pairs_a_chip_with_a_nic_as_the_guide_shows(node, nics, root):
    guide = Guide("nics.md", root)
    for _ in range(3):
        guide.run_step()

    # The NIC that is left shares a NUMA node with a card, but does not say so by the standard name.
    pair = request("chip", FURIOSA), request("nic", "nic")
    claim = node.request_claim(*pair, constraints=[{"matchAttribute": NUMA_NODE}])
    pod = node.create_pod(claim)
    pod.wait_until_unschedulable()
    attributes = {**NICS[0]["attributes"], NUMA_NODE: {"int": 0}}
    nics.publish([{**NICS[0], "attributes": attributes}, NICS[1]])
    pod.wait_until_running()
    results = node.api.get(f"{CLAIMS}/{claim}")["status"]["allocation"]["devices"]["results"]
    assert [one["device"] for one in results] == ["npu0", NICS[0]["name"]]
    pod.delete()

    nics.publish(NICS)
    guide.finish()
