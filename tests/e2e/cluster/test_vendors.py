"""One agent serves three vendors at once."""

import re

import pytest
from harness.cluster import request
from harness.furiosa_host import FuriosaHost
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_until_equal

TPU, TT, FURIOSA = "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"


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
