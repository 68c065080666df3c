"""Standalone mode with the real Podman. The cluster lends only its private /dev and /run."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from harness.cluster import UNUSED_MAJOR
from harness.podman import output, podman
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal

NULL = os.makedev(1, 3)


@pytest.fixture
def machine(node):
    node.config["mode"] = "standalone"
    del node.config["kubernetes"]["kubeconfig"]
    return node


def test_a_container_gets_fake_chips_by_name_while_they_are_well(machine):
    machine.install("fake", chips=3)
    machine.start().wait_until_ready()
    script = "ls /dev/fake; echo $FAKE_VISIBLE_CHIPS"
    assert output("polydra.dev/fake=chip-0", script) == ["0", "0"]
    assert output("polydra.dev/fake=pair-0", script) == ["0", "1", "0,1"]
    machine.tell_chip("chip-0", "unhealthy")
    wait_for(lambda: "chip-0" not in machine.cdi_names("polydra.dev/fake"))
    assert "unresolvable CDI devices" in podman("polydra.dev/fake=chip-0", "true").stderr
    assert output("polydra.dev/fake=all", script) == ["1", "2", "1,2"]


def test_tpu_chips_are_followed_through_hot_plug_and_renumbering(machine):
    machine.install("tpu", accelerator="tpu-v6e-slice")
    machine.start().wait_until_ready()
    host = TpuHost(machine.host_root, "v6e", 4)
    machine.mirror_nodes()

    def nodes_of_all():
        # The name comes and goes while chips appear, since three of them are no valid set.
        with suppress(KeyError):
            return len(machine.resolve(["google.com/tpu=all"]).nodes)
        return 0

    wait_until_equal(nodes_of_all, 5)
    seen = output("google.com/tpu=all", "ls /dev/vfio; echo $TPU_TOPOLOGY")
    assert seen == ["0", "1", "2", "3", "vfio", "2x2"]

    host.renumber({0: 7})
    machine.make_node("/dev/vfio/7", 77)
    wait_for(lambda: "/dev/vfio/7" in machine.specs()[0].read_text())
    wait_for(lambda: "0" in machine.cdi_names("google.com/tpu"))
    assert output("google.com/tpu=0", "stat -c %t:%T /dev/vfio/[0-9]") == [f"{UNUSED_MAJOR:x}:4d"]


def test_any_user_in_the_container_can_open_nodes_that_are_roots_on_the_host(machine):
    TpuHost(machine.host_root, "v6e", 1)
    machine.mirror_nodes()
    node = Path("/dev/vfio/0")
    node.unlink()
    os.mknod(node, 0o20600, NULL)
    machine.install("tpu", accelerator="tpu-v6e-slice")
    machine.start().wait_until_ready()
    script = "echo x >/dev/vfio/0; id -u; stat -c %a /dev/vfio/0"
    assert output("google.com/tpu=all", script, "--user=1234:1234") == ["1234", "666"]
