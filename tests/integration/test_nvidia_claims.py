"""Time slices, and the claims that NVIDIA's own driver has prepared."""

import json
import uuid

import pytest
from harness.build import dra
from harness.kubelet import Refused
from harness.nvidia_host import NVIDIA, RUNS
from harness.nvidia_node import NvidiaNode, gpu_config
from harness.waiting import wait_for, wait_until_equal


def share(gpus, config=None, device="gpu-0"):
    result = {"shareID": str(uuid.uuid4()), "consumedCapacity": {"shares": "1", "memory": "0"}}
    return gpus.claim({"device": device, **result}, config=config)


def time_slices(gpus):
    return [call.split()[-1] for call in gpus.host.take_changes() if "--set-timeslice" in call]


def test_the_holders_of_a_gpu_have_one_time_slice_until_the_last_leaves(node):
    gpus = NvidiaNode(node, "t4", 1)
    gpus.start(1, shares=3)
    first, second = (share(gpus, gpu_config(interval="Short")) for _ in range(2))
    gpus.kubelet.prepare(first)
    node.restart()
    gpus.wait_for_devices(1)
    gpus.kubelet.prepare(second)
    with pytest.raises(Refused, match="time slice Short for its other holders.*asks for Default"):
        gpus.kubelet.prepare(share(gpus))
    gpus.kubelet.unprepare(first)
    wait_until_equal(lambda: len(node.records()), 1)
    assert time_slices(gpus) == ["1"]
    gpus.kubelet.unprepare(second)
    wait_until_equal(node.records, [])
    assert time_slices(gpus) == ["0"]


def test_a_config_that_a_gpu_refuses_fails_only_its_own_claim(node):
    gpus = NvidiaNode(node, "t4", 1)
    gpus.host.update(nvidia_smi_says="Not Supported")
    gpus.start(1)
    for config, complaint in (
        (gpu_config(interval="Long"), "nvidia-smi -i GPU-.* has failed: Not Supported"),
        (gpu_config(mpsConfig={"multiUser": True}), "only NVIDIA's own driver provides"),
        (gpu_config(timeSlicingConfig={"interval": "Long"}), "must be TimeSlicing"),
    ):
        with pytest.raises(Refused, match=complaint):
            gpus.kubelet.prepare(gpus.claim("gpu-0", config=config))
        wait_until_equal(node.records, [])
    assert gpus.kubelet.can_prepare(gpus.claim("gpu-0"))


def leave_the_vendors_files(gpus, run, edit=lambda text: text):
    """The recorded checkpoint, for a claim of this cluster. Returns it, and the vendor's answer."""
    node, (recorded,) = gpus.node, RUNS[run]["expect"]["claims"]
    claim = gpus.claim(*({"device": name, "request": "r"} for name in recorded["devices"]))
    checkpoint = json.loads(
        edit(recorded["checkpoint"]).replace(recorded["checkpoint_uid"], claim.uid)
    )
    boot_id = node.host_root / "proc/sys/kernel/random/boot_id"
    checkpoint["v2"]["nodeBootID"] = boot_id.read_text().strip()
    directory = node.kubelet_dir / "plugins" / NVIDIA
    directory.mkdir(parents=True)
    (directory / "checkpoint.json").write_text(json.dumps(checkpoint))
    (directory / "nvidia-cdi-hook").touch()
    node.cdi_dir.mkdir()
    (node.cdi_dir / recorded["spec_file"].replace("UID", claim.uid)).write_text("kind: theirs\n")
    answer = [
        dra.Device(
            request_names=["r"],
            pool_name=node.name,
            device_name=name,
            cdi_device_ids=[cdi_id.replace("UID", claim.uid)],
        )
        for name, cdi_id in zip(recorded["devices"], recorded["cdi_ids"], strict=True)
    ]
    node.write_kubelet_state({claim: answer}, NVIDIA)
    return claim, answer


def test_the_vendors_claims_keep_their_gpus_and_their_cdi_ids(node):
    gpus = NvidiaNode(node, count=4)
    with_time_slice = '"configState":{"timeSliceApplied":true}'
    claim, answer = leave_the_vendors_files(
        gpus, "h100", lambda text: text.replace('"configState":{}', with_time_slice)
    )
    gpus.start(4)
    wait_for(lambda: node.cdi_names("k8s.gpu.nvidia.com/claim"), "the spec to be rewritten")
    assert {"/dev/nvidia1", "/dev/nvidia2", "/dev/nvidia-uvm"} <= set(node.container(answer).nodes)
    assert gpus.kubelet.prepare(claim) == answer
    assert not gpus.kubelet.can_prepare(gpus.claim("gpu-2"))
    gpus.kubelet.unprepare(claim)
    wait_until_equal(node.leftovers, [])
    assert time_slices(gpus) == ["0", "0"]
    assert (node.kubelet_dir / "plugins" / NVIDIA / "nvidia-cdi-hook").exists()


def test_a_share_joins_an_adopted_one_that_has_a_time_slice(node):
    def as_shares(text):
        text = text.replace('"configState":{}', '"configState":{"timeSliceApplied":true}')
        return text.replace('"request":"r"', f'"request":"r","shareID":"{uuid.uuid4()}"')

    gpus = NvidiaNode(node, count=4)
    leave_the_vendors_files(gpus, "h100", as_shares)
    gpus.start(4, shares=3)
    assert gpus.kubelet.can_prepare(share(gpus, gpu_config(interval="Long"), "gpu-1"))
    assert not gpus.kubelet.can_prepare(share(gpus, gpu_config(interval="Short"), "gpu-1"))
    assert time_slices(gpus) == []


@pytest.mark.parametrize("made_by_the_vendor", [False, True])
def test_an_adopted_mig_device_goes_only_if_it_was_made_for_the_claim(node, made_by_the_vendor):
    gpus = NvidiaNode(node, "mig-static-h100")
    own_uuid = "MIG-00000000-0000-5000-8000-000000000002"
    noted = gpus.host.gpus[0]["uuid"] if made_by_the_vendor else own_uuid
    claim, _ = leave_the_vendors_files(
        gpus, "mig-static-h100", lambda text: text.replace(own_uuid, noted)
    )
    gpus.start(5)
    assert "/dev/nvidia-caps/nvidia-cap22" in gpus.container(claim).nodes
    gpus.kubelet.unprepare(claim)
    wait_until_equal(node.leftovers, [])
    assert ((9, 4) in gpus.host.layout(0)) != made_by_the_vendor


def test_a_corrupt_checkpoint_leaves_the_kubelets_word(node):
    gpus = NvidiaNode(node, count=4)
    leave_the_vendors_files(gpus, "h100")
    (node.kubelet_dir / "plugins" / NVIDIA / "checkpoint.json").write_text('{"v2": ')
    gpus.start(4)
    node.agent.wait_for_log("checkpoint.json of NVIDIA's driver is corrupt")
    assert not gpus.kubelet.can_prepare(gpus.claim("gpu-1"))
    assert gpus.kubelet.can_prepare(gpus.claim("gpu-3"))
