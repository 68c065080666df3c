"""What each request for TPU chips gets, and which sets are refused."""

import stat
import subprocess
from pathlib import Path

import pytest
from harness.kubelet import Refused
from harness.node import opaque
from harness.tpu_node import TPU, TpuNode, geometry, vfio


@pytest.fixture
def tpu(node):
    return TpuNode(node)


def test_each_request_has_the_hosts_type_and_bounds_of_its_own(node, tpu):
    tpu.serve(count=8)
    expected = {
        "four": ("4567", "v6e-8 2x4 2,2,1 1,1,1"),
        "two": ("23", "v6e-8 2x4 1,2,1 1,1,1"),
        "one": ("1", "v6e-8 2x4 1,1,1 1,1,1"),
    }
    results = [{"device": c, "request": r} for r, (chips, _) in expected.items() for c in chips]
    devices = tpu.kubelet.prepare(tpu.claim(*results))
    for request, (chips, shape) in expected.items():
        container = node.container(devices, request)
        assert (set(container.nodes), geometry(container.env)) == (vfio(*chips), shape)
        assert container.env["TPU_WORKER_HOSTNAMES"] == "localhost"
        assert "TPU_VISIBLE_CHIPS" not in container.env
    env = tpu.container("0", visible_chips=True).env
    assert (env["TPU_VISIBLE_CHIPS"], env["TPU_VISIBLE_DEVICE_PATHS"]) == ("0", "/dev/vfio/0")


def test_a_set_that_is_no_block_is_refused_with_the_valid_ones_and_blocks_nothing(node, tpu):
    tpu.serve(count=8)
    for chips in ("12", "012", "2345", "012345"):
        with pytest.raises(Refused) as refusal:
            tpu.container(*chips)
        assert f"index {{{','.join(chips)}}} do not form a block" in str(refusal.value)
        assert "{0,1} {2,3} {4,5} {6,7} {0,1,2,3} {4,5,6,7}" in str(refusal.value)
    assert geometry(tpu.container().env) == "v6e-8 2x4 2,4,1 1,1,1"
    assert node.leftovers() == []


def test_excluded_chips_are_published_with_a_taint_only_if_the_rest_form_no_block(node, tpu):
    tpu.plug(count=8)
    tpu.start(devices=8, exclude=["7"])
    assert node.taints(TPU) == {"7": "excluded:NoSchedule"}
    with pytest.raises(Refused, match="7 is in this node's exclude setting"):
        tpu.container()
    monitor = tpu.container(*({"device": str(n), "adminAccess": True} for n in range(8)))
    assert set(monitor.nodes) == vfio(*range(8))
    tpu.start(devices=4, exclude=["4", "5", "6", "7"])
    assert geometry(tpu.container().env) == "v6e-8 2x4 2,2,1 1,1,1"


@pytest.mark.alpha_gates_off
def test_without_taints_the_refusal_of_a_claim_for_all_names_the_missing_chips(node, tpu):
    host = tpu.plug(count=8)
    tpu.start(devices=7, exclude=["7"])
    host.lose(5)
    node.wait_for_devices(6, TPU)
    with pytest.raises(Refused) as refusal:
        tpu.container()
    for part in ("5 is unhealthy", "7 is in this node's exclude", "Only Kubernetes", "count: 8"):
        assert part in str(refusal.value)


def test_a_request_that_is_joined_to_another_is_described_with_both(node, tpu):
    tpu.serve(count=8)
    rest = [{"device": name, "request": "rest"} for name in "567"]
    config = [opaque({"with_requests": ["chips"]}, TPU, requests=["rest"])]
    devices = tpu.kubelet.prepare(node.claim("4", *rest, driver=TPU, config=config))
    main, init = node.container(devices, "chips"), node.container(devices)
    assert (set(main.nodes), geometry(main.env)) == (vfio(4), "v6e-8 2x4 1,1,1 1,1,1")
    assert (set(init.nodes), geometry(init.env)) == (vfio(4, 5, 6, 7), "v6e-8 2x4 2,2,1 1,1,1")


def test_a_host_of_a_larger_slice_is_all_or_nothing(tpu):
    tpu.serve(topology="4x4")
    assert set(tpu.attribute("pair").values()) == {None}
    assert set(tpu.attribute("divisible").values()) == {False}
    with pytest.raises(Refused, match="4x4 slice of several hosts.*ask for all 4 chips"):
        tpu.container("0", "1")


def test_tpu7x_chips_bring_both_groups_and_pair_up_within_a_numa_node(tpu):
    tpu.plug("tpu7x", numa_nodes=[1, 0, 0, 2])
    tpu.start(devices=4, accelerator="tpu7x", topology="2x2x2")
    assert tpu.attribute("index") == {"2": 0, "4": 1, "0": 2, "6": 3}
    assert tpu.attribute("pair") == {"2": 0, "4": 0, "0": None, "6": None}
    whole, pair = tpu.container(), tpu.container("2", "4")
    assert set(whole.nodes) == vfio(*range(8))
    assert whole.env["WORKLOAD_NIC_PREFERRED_NUMA"] == "0,1,2"
    assert "TPU_WORKER_ID" not in whole.env
    assert (set(pair.nodes), geometry(pair.env)) == (vfio(2, 3, 4, 5), "tpu7x-16 2x2x2 1,2,1 2,1,2")
    assert "WORKLOAD_NIC_PREFERRED_NUMA" not in tpu.container("6").env
    with pytest.raises(Refused, match="do not form a block"):
        tpu.container("0", "6")


def test_logs_are_per_claim_and_outlast_the_release_of_others(node, tpu):
    tpu.serve()
    claim = tpu.claim("0")
    directory = Path(node.container(tpu.kubelet.prepare(claim)).mounts["/tmp/tpu_logs"]["hostPath"])
    assert stat.S_IMODE(directory.stat().st_mode) == 0o1777
    (directory / "tpu_driver.INFO").write_text("kept")
    for other in ("1", {"device": "0", "adminAccess": True}):
        assert tpu.container(other).mounts["/tmp/tpu_logs"]["hostPath"] != str(directory)
    assert (directory / "tpu_driver.INFO").read_text() == "kept"
    tpu.kubelet.unprepare(claim)
    assert list(tpu.log_dir.iterdir()) == []


def test_systemds_cleaning_of_tmp_spares_the_log_directory(node, tpu):
    tpu.log_dir = node.root / "tmp/tpu_logs"
    for directory in (tpu.log_dir, node.root / "tmp/other"):
        directory.mkdir(parents=True)
    tpu.serve(log_dir=str(tpu.log_dir))
    rule = f"e {node.root}/tmp - - - 0"
    subprocess.run(["systemd-tmpfiles", "--clean", "-"], input=rule, text=True, check=True)
    assert [*(node.root / "tmp").iterdir()] == [tpu.log_dir]


def test_a_log_dir_that_is_a_link_is_refused(node, tpu):
    (node.root / "elsewhere").mkdir()
    tpu.log_dir.symlink_to("elsewhere")
    tpu.serve()
    with pytest.raises(Refused, match="it is a link or a file.*set log_dir"):
        tpu.container()
    assert list((node.root / "elsewhere").iterdir()) == []


def test_prepare_after_a_reboot_restores_the_spec_and_the_log_dir(node, tpu):
    tpu.serve()
    claim = tpu.claim()
    devices = tpu.kubelet.prepare(claim)
    before = node.container(devices)
    node.agent.stop()
    node.reboot()
    (tpu.log_dir / claim.uid).rmdir()
    tpu.start()
    assert tpu.kubelet.prepare(claim) == devices
    assert node.container(devices) == before
    assert (tpu.log_dir / claim.uid).is_dir()
