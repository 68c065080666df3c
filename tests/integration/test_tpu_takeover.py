"""Starting where Google's Go driver has just been stopped."""

import pytest
import yaml
from harness.go_tpu_driver import VARIABLES, GoTpuDriver
from harness.kubelet import Refused
from harness.tpu_node import TPU, TpuNode, geometry, vfio
from harness.waiting import wait_for, wait_until_equal


@pytest.fixture
def tpu(node):
    tpu = TpuNode(node)
    tpu.plug()
    return tpu


@pytest.fixture
def go(node):
    return GoTpuDriver(node)


def held_by_go(tpu, go, *devices):
    claim = tpu.claim(*(devices or "0123"))
    answer = go.prepare(claim)
    tpu.node.write_kubelet_state({claim: answer}, TPU)
    return claim, answer


def resolve(node, answer, request="chips"):
    """The variables and nodes, from specs in either format; None if an id is in none."""
    specs = [yaml.safe_load(path.read_text()) for path in node.cdi_dir.glob("*.[jy]*[nl]")]
    defined = {f"{s['kind']}={d['name']}": d["containerEdits"] for s in specs for d in s["devices"]}
    ids = dict.fromkeys(i for d in answer if request in d.request_names for i in d.cdi_device_ids)
    if not ids.keys() <= defined.keys():
        return None
    env = dict(entry.split("=", 1) for i in ids for entry in defined[i].get("env", []))
    return env, {one["path"] for i in ids for one in defined[i].get("deviceNodes", [])}


def assert_as_before(node, answer):
    env, nodes = wait_for(lambda: resolve(node, answer), "the old CDI ids to resolve")
    assert VARIABLES.items() <= env.items()
    assert nodes == vfio(0, 1, 2, 3)


def test_an_old_claim_keeps_its_ids_and_chips_and_is_released_for_good(node, tpu, go):
    claim, answer = held_by_go(tpu, go)
    checkpoint = go.checkpoint.read_bytes()
    tpu.start(devices=4)
    with pytest.raises(Refused, match=claim.name):
        tpu.container("2")
    assert_as_before(node, answer)
    again = tpu.kubelet.prepare(claim)
    assert [set(d.cdi_device_ids) for d in again] == [set(d.cdi_device_ids) for d in answer]
    assert_as_before(node, answer)

    tpu.kubelet.unprepare(claim)
    node.write_kubelet_state({}, TPU)
    wait_until_equal(node.leftovers, [])
    tpu.start()
    assert set(tpu.container().nodes) == vfio(0, 1, 2, 3)
    assert (node.leftovers(), list(tpu.log_dir.iterdir())) == ([], [])
    assert go.checkpoint.read_bytes() == checkpoint


def test_an_old_claim_that_was_split_keeps_the_whole_hosts_bounds(node, tpu, go):
    results = [{"device": str(chip), "request": "ab"[chip % 2]} for chip in range(4)]
    claim, answer = held_by_go(tpu, go, *results)
    tpu.start(devices=4)
    tpu.start()
    tpu.kubelet.prepare(claim)
    env, nodes = resolve(node, answer, "b")
    assert (geometry(env), nodes) == ("v6e-4 2x2 2,2,1 1,1,1", vfio(1, 3))


@pytest.mark.parametrize("reboot", ["before-takeover", "after-takeover"])
def test_old_ids_resolve_again_after_a_reboot_wipes_the_specs(node, tpu, go, reboot):
    claim, answer = held_by_go(tpu, go)
    if reboot == "after-takeover":
        tpu.start(devices=4)
        node.agent.wait_for_log("adopted claim")
        node.agent.stop()
    node.reboot()
    tpu.start(devices=4)
    tpu.kubelet.prepare(claim)
    assert_as_before(node, answer)
    assert (tpu.log_dir / claim.uid).is_dir()


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:90], lambda text: text.replace('"mrw"', '"rwm"')],
    ids=["truncated", "wrong-checksum"],
)
def test_with_a_corrupt_checkpoint_the_kubelets_records_keep_the_chips_held(node, tpu, go, damage):
    claim, answer = held_by_go(tpu, go)
    go.checkpoint.write_text(damage(go.checkpoint.read_text()))
    tpu.start(devices=4)
    node.agent.wait_for_log(f"{go.checkpoint} of Google's TPU driver is corrupt")
    with pytest.raises(Refused, match=claim.name):
        tpu.container("2")
    assert_as_before(node, answer)
    tpu.kubelet.unprepare(claim)
    assert set(tpu.container().nodes) == vfio(0, 1, 2, 3)


def test_with_a_corrupt_checkpoint_a_released_claims_old_spec_is_still_removed(node, tpu, go):
    claim, _ = held_by_go(tpu, go)
    go.checkpoint.write_text("")
    tpu.start(devices=4)
    tpu.kubelet.unprepare(claim)
    assert not list(node.cdi_dir.glob(f"*{claim.uid}*"))
