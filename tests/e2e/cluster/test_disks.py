"""Real file systems that fill up or turn read-only. Here because mounting them takes root."""

import contextlib
import subprocess

import pytest
from harness.kubelet import Refused
from harness.waiting import wait_for, wait_until_equal


@pytest.fixture
def disk(node):
    disk = node.root / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk], check=True)
    node.state_dir = disk / "state"
    node.install("fake", chips=4)
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(1 << 20))


@pytest.mark.parametrize("full", ["state_dir", "cdi_dir"])
def test_a_full_disk_refuses_new_claims_but_loses_none_and_releases_old_ones(node, disk, full):
    node.state_dir = node.root / "state"
    setattr(node, full, disk / full)
    node.serve()
    old, new = node.claim("chip-0"), node.claim("chip-1")
    devices = node.kubelet().prepare(old)
    fill(disk)
    node.agent.kill()
    node.serve()
    kubelet = node.kubelet()
    with pytest.raises(Refused, match=f"{disk}.*No space left on device"):
        kubelet.prepare(new)
    assert (len(node.records()), len(node.specs()), node.setups()) == (1, 1, {"chip-0": [old.uid]})
    assert kubelet.prepare(old) == devices
    node.tell_chip("chip-2", "unhealthy")
    node.wait_for_taints({"chip-2": "unhealthy:NoSchedule"})
    kubelet.unprepare(old)
    assert node.leftovers() == []
    (disk / "filler").unlink()
    assert kubelet.can_prepare(new)


def test_a_read_only_disk_changes_nothing_and_health_is_still_published(node, disk):
    node.serve()
    old, new = node.claim("chip-0"), node.claim("chip-1")
    devices = node.kubelet().prepare(old)
    node.agent.kill()
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    node.start()
    kubelet = node.kubelet()
    wait_for(lambda: "Read-only file system; repair the disk" in node.agent.probe("/readyz")[1])
    assert node.agent.probe("/readyz")[0] == 503
    for call in (lambda: kubelet.prepare(new), lambda: kubelet.unprepare(old)):
        with pytest.raises(Refused, match="Read-only file system"):
            call()
    assert node.container(devices).env["FAKE_VISIBLE_CHIPS"] == "0"
    node.tell_chip("chip-2", "unhealthy")
    node.wait_for_taints({"chip-2": "unhealthy:NoSchedule"})

    subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
    node.agent.wait_until_ready()
    assert not kubelet.can_prepare(node.claim("chip-0"))
    kubelet.unprepare(old)
    wait_until_equal(node.leftovers, [])
    assert kubelet.can_prepare(new)
