"""Reboots, damaged or lost state, other releases' state, and claims that no one unprepares."""

import json
import shutil
import zlib

import pytest
from harness.kubelet import Refused
from harness.node import FAKE, ODD, opaque
from harness.proxy import Answer
from harness.waiting import wait_for, wait_until_equal


def state_files(node):
    return [path for path in node.state_dir.rglob("*") if path.is_file()]


def sealed(text):
    return b"%08x %s\n" % (zlib.crc32(text), text)


def overwrite_all(change):
    def harm(node):
        for path in state_files(node):
            path.write_bytes(change(path.read_bytes()))

    return harm


def record_becomes_dir(node):
    (record,) = node.records()
    record.unlink()
    record.mkdir()


HARMS = {
    "emptied": overwrite_all(lambda _: b""),
    "zeroed": overwrite_all(lambda data: bytes(len(data))),
    "halved": overwrite_all(lambda data: data[: len(data.rstrip()) // 2]),
    "edited": overwrite_all(lambda data: data.replace(b"chip-0", b"chip-1")),
    "directory": record_becomes_dir,
    "last line cut": overwrite_all(lambda data: data.rstrip()[:-5]),
    "deleted": lambda node: shutil.rmtree(node.state_dir),
}


def test_after_a_reboot_prepare_redoes_setup_and_spec_with_the_same_ids(node, kubelet):
    claim = node.claim("chip-0")
    devices = kubelet.prepare(claim)
    node.agent.kill()
    node.reboot()
    node.tell_chip("chip-0", "fail-prepare")
    node.start()
    assert not node.kubelet().can_prepare(claim)
    assert len(node.records()) == 1
    node.tell_chip("chip-0", None)
    for _ in range(2):
        assert node.kubelet().prepare(claim) == devices
    assert node.setups() == {"chip-0": [claim.uid]}
    assert node.container(devices).env["FAKE_VISIBLE_CHIPS"] == "0"


@pytest.mark.parametrize("harm", HARMS)
def test_held_devices_stay_held_when_all_state_is_harmed(node, proxy, kubelet, harm):
    claim = node.claim("chip-0")
    devices = kubelet.prepare(claim)
    node.agent.stop()
    HARMS[harm](node)
    node.start()
    kubelet = node.kubelet()
    with pytest.raises(Refused, match=f"is held by claim .*{claim.uid}"):
        kubelet.prepare(node.claim("chip-0"))
    assert kubelet.prepare(claim) == devices
    assert node.setups() == {"chip-0": [claim.uid]}
    if harm != "deleted":
        assert list(node.state_dir.glob("drivers/*/damaged/*"))
        assert "is damaged" in node.agent.log
    proxy.go_down()
    kubelet.unprepare(claim)
    assert node.leftovers() == []


def test_with_state_and_spec_both_lost_the_kubelets_checkpoint_brings_them_back(node, kubelet):
    claim = node.claim("chip-0", config=[opaque({"note": "kept"})])
    devices = kubelet.prepare(claim)
    node.write_kubelet_state({claim: devices})
    node.agent.stop()
    shutil.rmtree(node.state_dir)
    shutil.rmtree(node.cdi_dir)
    node.start()
    assert not node.kubelet().can_prepare(node.claim("chip-0"))
    wait_for(node.specs)
    assert node.container(devices).env["FAKE_NOTE"] == "kept"
    assert node.kubelet().prepare(claim) == devices
    assert node.setups() == {"chip-0": [claim.uid]}


def test_a_spec_that_cannot_be_read_is_kept_as_the_last_evidence_of_its_claim(node, kubelet):
    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    node.agent.kill()
    shutil.rmtree(node.state_dir)
    (spec,) = node.specs()
    intact = spec.rename(node.root / "intact")
    spec.symlink_to("/proc/self/mem")  # Reading its first page fails as a bad sector does.
    node.start().wait_for_log(
        f"cannot restore the record of claim .*{claim.uid}.*Input/output error"
    )
    assert node.specs() == [spec]
    intact.rename(spec)
    node.agent.wait_for_log("its devices are held again, from its CDI spec")
    wait_for(node.records)
    assert not node.kubelet().can_prepare(node.claim("chip-0"))


def test_a_recovered_admin_claim_holds_nothing(node, kubelet):
    kubelet.prepare(node.claim({"device": "chip-0", "adminAccess": True}))
    node.agent.stop()
    shutil.rmtree(node.state_dir)
    node.start()
    assert node.kubelet().can_prepare(node.claim("chip-0"))
    # A third file is there while the recovered record is being replaced.
    wait_until_equal(lambda: len(node.records()), 2)


def add_fields(value):
    if isinstance(value, dict) and (
        "format" in value or "hardware_id" in value or "phase" in value
    ):
        return {"from_the_future": [1], **{key: add_fields(item) for key, item in value.items()}}
    return [add_fields(item) for item in value] if isinstance(value, list) else value


def test_state_with_a_newer_releases_fields_is_read_and_keeps_them(node, kubelet):
    claim = node.claim("chip-0")
    devices = kubelet.prepare(claim)
    node.agent.stop()
    for path in state_files(node):
        if path.suffix != ".lock":
            lines = [json.loads(line[9:]) for line in path.read_text().rstrip().splitlines()]
            texts = [json.dumps(add_fields(line)).encode() for line in lines]
            path.write_bytes(b"".join(map(sealed, texts)))
    node.reboot()
    node.start()
    assert node.kubelet().prepare(claim) == devices
    assert node.records()[0].read_text().count("from_the_future") == 3
    node.kubelet().unprepare(claim)
    assert node.leftovers() == []
    assert "damaged" not in node.agent.log


def test_a_claim_that_is_gone_is_collected_given_proof(node, kubelet):
    gone, alive = node.claim("chip-0"), node.claim("chip-1")
    kubelet.prepare_batch(gone, alive)
    node.delete_claim(gone)
    node.write_kubelet_state({})
    assert node.kubelet().can_prepare(node.claim("chip-0"))
    assert any(alive.uid in record.read_text() for record in node.records())


def test_any_doubt_keeps_a_record(node, proxy, kubelet):
    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    node.delete_claim(claim)
    proxy.rule = lambda seen: Answer(404, "no route") if claim.name in seen.path else None
    node.write_kubelet_state({})
    with pytest.raises(Refused, match="is held by"):
        kubelet.prepare(node.claim("chip-0"))

    assert "released claim" in node.command("claims", "forget", claim.uid).stdout
    wait_until_equal(node.leftovers, [])


def test_a_claim_that_the_kubelet_uses_cannot_be_forgotten(node, kubelet):
    claim = node.claim("chip-0")
    node.write_kubelet_state({claim: kubelet.prepare(claim)})
    assert "the kubelet still uses" in node.command("claims", "forget", claim.uid).stderr
    assert "no claim has the UID" in node.command("claims", "forget", "other").stderr


def test_a_vanished_device_can_be_forgotten_once_no_one_holds_it(node, kubelet):
    claim = node.claim("chip-1")
    kubelet.prepare(claim)
    node.tell_chip("chip-1", "gone")
    node.wait_for_taints({"chip-1": "unhealthy:NoSchedule"})
    refusals = {"chip-0": "is present", "chip-1": "is held by", "chp-2": "the nearest is chip-2"}
    for name, cause in refusals.items():
        result = node.command("devices", "forget", name)
        assert result.returncode == 1
        assert cause in result.stderr
    kubelet.unprepare(claim)
    assert node.command("devices", "forget", f"{FAKE}/chip-1").returncode == 0
    assert "chip-1" not in node.wait_for_devices(3)


def test_a_backend_keeps_its_driver_name_while_it_has_claims(node, kubelet):
    claim = node.claim("chip-0")
    kubelet.prepare(claim)
    node.install("fake", driver_name="new.example.com")
    node.restart().wait_for_log(f"cannot change to new.example.com .* such as default/{claim.name}")
    assert node.slices("new.example.com") == []
    node.install("fake", driver_name=FAKE)
    node.restart()
    node.kubelet().unprepare(claim)
    wait_until_equal(node.records, [])
    node.install("fake", driver_name="new.example.com")
    node.restart()
    node.wait_for_devices(4, "new.example.com")
    node.wait_for_devices(0)


def test_a_record_in_a_newer_format_is_kept_and_its_devices_stay_held(node, kubelet):
    kubelet.prepare(node.claim("chip-0"))
    node.agent.stop()
    node.records()[0].write_bytes(sealed(b'{"format": 2}'))
    node.start().wait_for_log("a newer release wrote it, in format 2; set aside")
    assert not node.kubelet().can_prepare(node.claim("chip-0"))


def test_junk_among_the_specs_does_not_keep_the_driver_from_serving(node):
    (node.cdi_dir / f"polydra-{FAKE}_junk.json" / "inside").mkdir(parents=True)
    node.install("fake", chips=1)
    node.start()
    assert node.kubelet().can_prepare(node.claim("chip-0"))


def test_cleanup_that_can_never_succeed_can_be_skipped(node):
    node.install("odd")
    node.tell_odd("fail unprepare")
    node.start()
    claim = node.claim("chip-0", driver=ODD)
    node.kubelet(ODD).prepare(claim)
    node.kubelet(ODD).unprepare(claim)
    assert "add --skip-cleanup" in node.command("claims", "forget", claim.uid).stderr
    assert node.command("claims", "forget", claim.uid, "--skip-cleanup").returncode == 0
    assert node.kubelet(ODD).can_prepare(node.claim("chip-0", driver=ODD))
