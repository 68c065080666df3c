"""Devices are offered only while the running kubelet could prepare them."""

import os

import pytest
from harness.api import SLICES
from harness.node import ODD
from harness.waiting import wait_for

WAITING = "its devices are not offered until the kubelet has registered it"


@pytest.fixture(autouse=True)
def no_plugin_watcher(node):
    """Each test registers drivers by hand, with node.kubelet()."""
    node.watches_plugins = False


def wait_until_held_back(node, driver="fake.polydra.dev"):
    wait_for(lambda: f"{driver}: {WAITING}" in node.agent.probe("/readyz")[1], "it to hold back")
    assert node.slices(driver) == []


def test_a_new_node_and_a_dropped_in_backend_offer_nothing_before_their_registration(node):
    node.install("fake", chips=2)
    node.start()
    wait_until_held_back(node)
    node.kubelet()
    node.wait_for_devices(2)

    node.install("odd")
    wait_until_held_back(node, ODD)
    node.kubelet(ODD)
    wait_for(lambda: node.slices(ODD))
    node.agent.wait_until_ready()


def test_a_restarted_agent_leaves_its_slices_and_publishes_faults_while_unregistered(node, proxy):
    node.install("fake", chips=2)
    node.start()
    node.kubelet()
    node.wait_for_devices(2)
    (before,) = node.slices()
    node.restart()
    node.tell_chip("chip-1", "unhealthy")
    node.wait_for_taints({"chip-1": "unhealthy:NoSchedule"})
    node.kubelet()
    node.agent.wait_until_ready()
    assert node.slices()[0]["metadata"]["uid"] == before["metadata"]["uid"]
    assert proxy.slice_writes() == 2


def test_slices_that_a_restarted_kubelet_deleted_return_only_once_it_has_registered(node):
    socket = node.kubelet_dir / "pod-resources/kubelet.sock"
    socket.parent.mkdir(parents=True)
    socket.touch()
    os.utime(socket, (0, 0))
    node.install("fake", chips=2)
    node.start()
    node.kubelet()

    def delete_slice():
        node.api.delete(f"{SLICES}/{wait_for(node.slices)[0]['metadata']['name']}")

    socket.chmod(0o600)  # Not a restart.
    delete_slice()
    node.wait_for_devices(2)

    socket.unlink()
    socket.touch()
    delete_slice()
    wait_until_held_back(node)
    node.kubelet()
    node.wait_for_devices(2)
