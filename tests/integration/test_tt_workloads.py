"""What tt-umd and tt-metal need beside a device node: hugepages, and a word about half a p300."""

import os
import re
import stat
from pathlib import Path

import pytest
from harness.commands import Findings
from harness.node import opaque
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TT = "tenstorrent.com"
DESCRIPTOR = "TT_MESH_GRAPH_DESC_PATH"


def serve(node, devices):
    node.install("tt", health_interval_ms=100)
    node.start()
    node.wait_for_devices(devices, TT)
    return node.kubelet(TT)


def buffers(host):
    return {file.name for file in host.path("dev/hugepages-1G").iterdir()}


def test_dma_buffers_go_before_and_after_their_own_tenant_and_at_no_other_time(node):
    host = TtHost(node.host_root, "n150", 12)
    kubelet = serve(node, 12)
    others = host.leave_dma_buffers(2) | host.leave_dma_buffers(11)
    claim = node.claim("tt-0", "tt-1", driver=TT)
    for step in (kubelet.prepare, kubelet.unprepare):
        host.leave_dma_buffers(0)
        host.leave_dma_buffers(1)
        step(claim)
        assert buffers(host) == others

    held, monitor = (
        node.claim({"device": "tt-3", "adminAccess": a}, driver=TT) for a in (None, True)
    )
    kubelet.prepare(held)
    in_use = host.leave_dma_buffers(3)
    kubelet.prepare(held)
    kubelet.prepare(monitor)
    kubelet.unprepare(monitor)
    assert buffers(host) == others | in_use


def test_dma_buffers_go_by_the_number_that_a_chip_has_now(node):
    host = TtHost(node.host_root, "n150", 3)
    kubelet = serve(node, 3)
    renumbered, lost = node.claim("tt-0", driver=TT), node.claim("tt-2", driver=TT)
    kubelet.prepare(renumbered)
    kubelet.prepare(lost)
    host.lose(2)
    host.renumber({0: 1, 1: 2})
    host.leave_dma_buffers(0)
    neighbours = host.leave_dma_buffers(1)
    kubelet.unprepare(renumbered)
    kubelet.unprepare(lost)
    wait_until_equal(node.records, [])
    assert buffers(host) == neighbours


def test_a_link_among_the_buffers_is_not_followed_and_a_directory_stops_no_claim(node):
    host = TtHost(node.host_root, "n150", 2)
    kubelet = serve(node, 2)
    directory, kept = host.path("dev/hugepages-1G"), node.root / "kept"
    host.write("dev/hugepages-1G/device_1_channel_2_tenstorrent/file", "")
    kept.mkdir()
    (kept / "file").write_text("text")
    (directory / "device_1_tenstorrent").symlink_to(kept / "file")
    (directory / "device_1_channel_1_tenstorrent").symlink_to(kept)
    (directory / "device_1_channel_3_tenstorrent").symlink_to("dangling")
    kubelet.prepare(node.claim("tt-1", driver=TT))
    node.agent.wait_for_log("DMA buffer of tt-1 is left .*channel_2_tenstorrent.*by hand")
    assert buffers(host) == {"device_1_channel_2_tenstorrent"}
    assert (kept / "file").read_text() == "text"


@pytest.mark.parametrize(
    ("iommu", "pages", "lacks"),
    [
        ("DMA", 0, []),
        ("DMA-FQ", None, []),
        ("identity", 3, ["the host has 3 and its chips need 4", "no hugetlbfs"]),
        (None, None, ["the host has 0 and its chips need 4", "no hugetlbfs"]),
        (None, 4, ["no hugetlbfs"]),
    ],
)
def test_doctor_says_what_a_host_without_a_translating_iommu_lacks(node, iommu, pages, lacks):
    host = TtHost(node.host_root, "n300", 2, iommu=iommu)
    if pages is not None:
        host.reserve_hugepages(pages)
    node.install("tt")
    text = Findings(node.command("doctor", "-o", "json")).text("backends")
    assert re.findall(r"need 1 GiB hugepages.*? but (the host[^;]+|no hugetlbfs)", text) == lacks


def test_half_a_p300_comes_with_a_descriptor_that_any_user_can_read(node):
    TtHost(node.host_root, "p300a")
    container = node.container(serve(node, 3).prepare(node.claim("tt-1", driver=TT)))
    assert container.env[DESCRIPTOR].endswith(".textproto")
    mount = container.mounts[container.env[DESCRIPTOR]]
    file = Path(mount["hostPath"])
    assert "ro" in mount["options"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o644
    assert re.search(r"BLACKHOLE\s+device_topology { dims: \[1, 1\] }", file.read_text())


def test_no_other_set_of_chips_gets_the_descriptor_and_a_claim_can_decide(node):
    TtHost(node.host_root, "p300a")
    TtHost(node.host_root, "p150a")
    kubelet = serve(node, 4)
    apart = [{"device": "tt-0", "request": "a"}, {"device": "tt-1", "request": "b"}]
    for devices, wish, expected in [
        (["tt-2"], True, False),
        (["tt-board-0"], True, False),
        (["tt-0", "tt-1"], True, False),
        (["tt-0"], False, False),
        (apart, None, False),
        (apart, True, True),
    ]:
        config = [] if wish is None else [opaque({"mesh_descriptor": wish}, TT)]
        claim = node.claim(*devices, driver=TT, config=config)
        assert (DESCRIPTOR in node.container(kubelet.prepare(claim)).env) == expected, devices
        kubelet.unprepare(claim)


def test_standalone_devices_can_be_combined_and_so_get_no_descriptor(node):
    TtHost(node.host_root, "p300a")
    node.config["mode"] = "standalone"
    node.install("tt")
    node.start()
    wait_for(lambda: "tt-0" in node.cdi_names(f"{TT}/chip"))
    assert node.resolve([f"{TT}/chip=tt-0"]).env == {}


def test_dram_use_is_read_from_tt_metals_file_if_that_is_sound(node):
    host = TtHost(node.host_root, "p150a", 6)
    sound = host.count_allocations(0, 5 << 30)
    host.count_allocations(1, 5 << 30, version=9)
    host.count_allocations(2, 33 << 30)
    short, link, pipe = (host.count_allocations(position, 5 << 30) for position in (3, 4, 5))
    os.truncate(short, 50)
    link.unlink()
    link.symlink_to(sound)
    pipe.unlink()
    os.mkfifo(pipe)
    node.config["metrics"] = {"interval_seconds": 1}
    serve(node, 6)

    def memory():
        pattern = r'^polydra_device_memory_(\w+)_bytes{.*device="(.*?)".*} (\S+)'
        found = re.findall(pattern, node.agent.probe("/metrics")[1], re.MULTILINE)
        return {(kind, device): float(value) for kind, device, value in found}

    wait_until_equal(memory, {("used", "tt-0"): 5 << 30, ("total", "tt-0"): 32 << 30})


def test_a_directory_of_dev_with_nothing_mounted_on_it_is_not_shared_with_tenants(node):
    host = TtHost(node.host_root, "n150", 1)
    host.path("dev/null").touch()
    answer = serve(node, 1).prepare(node.claim("tt-0", driver=TT))
    assert node.container(answer).mounts == {}
