"""One agent serves three vendors at once, and the shipped Tenstorrent examples run."""

import re
import subprocess

import pytest
import yaml
from harness.api import RESOURCE
from harness.build import SOURCE
from harness.cluster import PODS, Pod, request
from harness.fabric_agent import FabricAgent, galaxy_revision_c
from harness.furiosa_host import FuriosaHost
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TPU, TT, FURIOSA = "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"
TEMPLATES = f"{RESOURCE}/namespaces/default/resourceclaimtemplates"


@pytest.fixture
def galaxy(node):
    """Beside four TPU chips and one Furiosa card, with the shipped DeviceClasses."""
    TpuHost(node.host_root, "v6e", 4)
    galaxy = TtHost(node.host_root, "galaxy-blackhole")
    furiosa = FuriosaHost(node.host_root, count=1)
    node.mirror_nodes()
    for backend in ("tpu", "tt"):
        node.install(backend)
    node.install("furiosa", partitions=[1, 2, 4])
    for classes in ("tpu/deviceclass.yaml", "tt/deviceclasses.yaml", "furiosa/deviceclasses.yaml"):
        node.apply_example(classes)
    with galaxy.beating(), furiosa.beating():
        node.serve(TPU, TT, FURIOSA)
        yield galaxy


def test_a_pod_gets_a_chip_of_each_vendor(node, galaxy):
    pod = node.run_pod(request("a", TPU), request("b", TT), request("c", FURIOSA))
    assert (
        pod.run("ls /dev/vfio /dev/tenstorrent | xargs") == "/dev/tenstorrent: 0 /dev/vfio: 0 vfio"
    )
    assert pod.run("ls /dev/rngd | wc -l") == "35"
    assert "/dev/hugepages-1G" in pod.run("cat /proc/mounts")
    pod.delete()
    wait_until_equal(node.leftovers, [])


def test_a_tray_and_one_of_its_chips_are_never_both_allocated(node, galaxy):
    def ask(unit):
        device_class = TT if unit == "chip" else f"{unit}.{TT}"
        return node.request_claim(request("r", TT, "a.trayID == 2", deviceClassName=device_class))

    chip = node.create_pod(ask("chip")).wait_until_running()
    tray = node.create_pod(ask("tray"))
    tray.wait_until_unschedulable()
    chip.delete()
    nodes = tray.wait_until_running().run("ls /dev/tenstorrent").split()
    assert sorted(map(int, nodes)) == list(range(8, 16))
    node.create_pod(ask("chip")).wait_until_unschedulable()


def test_two_pods_get_disjoint_halves_of_a_card(node, galaxy):
    halves = [node.run_pod(request(driver=f"4core.{FURIOSA}")) for _ in range(2)]
    cores = [re.findall(r"npu0pe(\d)$", half.run("ls /dev/rngd"), re.MULTILINE) for half in halves]
    assert sorted(cores) == [list("0123"), list("4567")]
    node.create_pod(node.request_claim(request(driver=FURIOSA))).wait_until_unschedulable()


def test_a_hung_chip_is_tainted_with_its_tray_and_recovers(node, galaxy):
    galaxy.hang(9)
    node.wait_for_taints(dict.fromkeys(["tt-9", "tt-tray-2"], "unhealthy:NoSchedule"), TT)
    assert node.taints(TPU) == node.taints(FURIOSA) == {}
    galaxy.restore(9)
    node.wait_for_taints({}, TT)


@pytest.fixture
def example(node):
    """Starts an example in the cluster's one image, and keeps it running.

    This node has no 1 GiB pages, so a pod runs only without its limit, as on a host with an IOMMU.
    """

    def start(name, *, hugepages=False):
        text = (SOURCE / f"packaging/examples/tt/{name}.yaml").read_text()
        template, pod = yaml.safe_load_all(
            text if hugepages else re.sub(".*hugepages-1Gi.*", "", text)
        )
        node.api.ensure(TEMPLATES, template)
        command = ["sh", "-c", "trap 'exit 0' TERM; sleep inf & wait"]
        pod["spec"]["containers"][0].update(
            name="main", image="localhost/busybox:test", command=command
        )
        pod["spec"]["securityContext"] = {"runAsUser": 1234}
        return Pod(node.api, node.api.create(PODS, pod)["metadata"]["name"])

    node.apply_example("tt/deviceclasses.yaml")
    yield start
    node.api.delete(TEMPLATES)


@pytest.fixture
def p300(node):
    """Without an IOMMU, and with a real hugetlbfs, in which only empty files fit."""
    host = TtHost(node.host_root, "p300a", iommu=None)
    node.mirror_nodes()
    directory = host.path("dev/hugepages-1G")
    options = "pagesize=1G,mode=0777"
    subprocess.run(["mount", "-t", "hugetlbfs", "-o", options, "hugetlbfs", directory], check=True)
    subprocess.run(["mount", "--bind", directory, "/dev/hugepages-1G"], check=True)
    yield host
    subprocess.run(["umount", "--lazy", "/dev/hugepages-1G", directory], check=True)


def test_the_plain_example_gets_half_a_p300_and_leaves_no_dma_buffer(node, p300, example):
    node.install("tt")
    node.serve(TT)
    node.agent.wait_for_log("need 1 GiB hugepages.*the host has 0 and its chips need 2")
    assert "no hugetlbfs" not in node.agent.log
    waiting = example("one-chip", hugepages=True)
    wait_for(lambda: "Insufficient hugepages-1Gi" in waiting.events())
    waiting.delete()

    pod = example("one-chip").wait_until_running()
    assert "arch: BLACKHOLE" in pod.run("cat $TT_MESH_GRAPH_DESC_PATH")
    assert pod.run("ls /dev/tenstorrent; : >/dev/hugepages-1G/tenstorrent") == "0"
    directory, neighbours = p300.path("dev/hugepages-1G"), p300.leave_dma_buffers(1)
    assert (directory / "tenstorrent").exists()
    pod.delete()
    wait_until_equal(lambda: {file.name for file in directory.iterdir()}, neighbours)

    subprocess.run(["mount", "-o", "remount,bind,ro", directory], check=True)
    node.restart().wait_for_log("DMA buffers are left .*Read-only file system")


def test_a_mesh_keeps_the_scheduler_from_the_trays_that_it_overlaps(node, example, request):
    host = TtHost(node.host_root, "galaxy-blackhole")
    fabric = FabricAgent(galaxy_revision_c(host))
    request.addfinalizer(fabric.stop)
    node.mirror_nodes()
    node.install("tt", fabric_address=fabric.address)
    node.serve(TT)
    mesh, tray = (
        set(map(int, example(name).wait_until_running().run("ls /dev/tenstorrent").split()))
        for name in ("mesh", "tray")
    )
    assert (mesh, tray) == ({8, 9, 12, 13, 4, 5, 0, 1}, set(range(16, 24)))
