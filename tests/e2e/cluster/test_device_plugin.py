"""Device-plugin mode with the real kubelet."""

import os

import pytest
from harness.waiting import wait_for, wait_until_equal

RESOURCE = "polydra.dev/fake"


def allocatable(node, resource=RESOURCE):
    return node.api.get("/api/v1/nodes/node-1")["status"]["allocatable"].get(resource)


def pod_with(node, count, resource=RESOURCE, **spec):
    limits = {"resources": {"limits": {resource: count}}}
    return node.create_pod(containers=[limits], **spec).wait_until_running()


@pytest.fixture
def plugin(node):
    node.config["mode"] = "device-plugin"
    node.config["kubernetes"]["kubeconfig"] = f"{os.environ['CLUSTER_DIR']}/kubelet.conf"
    return node


# The node's resource outlives the plugin, and would hide a DeviceClass's of the same name.
@pytest.mark.alpha_gates_off
def test_pods_get_healthy_neighbours_through_a_restart_of_the_kubelet(plugin):
    plugin.install("fake", chips=4)
    plugin.install("awkward")
    plugin.tell_chip("chip-0", "unhealthy")
    agent = plugin.start()
    wait_until_equal(lambda: allocatable(plugin), "3", timeout=60)
    pod = pod_with(plugin, 2)
    assert pod.env()["FAKE_VISIBLE_CHIPS"] == "2,3"
    assert pod.run("ls /dev/fake").split() == ["2", "3"]
    holder = {"pod": pod.name, "container": "main", "namespace": "default"}
    wait_until_equal(lambda: agent.metric("polydra_device_allocation_info", **holder), [1, 1])
    assert "tmpfs /scratch" in pod_with(plugin, 1, "example.com/small").run("cat /proc/mounts")

    setups = plugin.setups()
    plugin.signal_component("kubelet")
    agent.wait_for_log(f"registered with the kubelet as {RESOURCE}", count=2, timeout=60)
    pod.restart_container()
    assert plugin.setups() == setups
    assert pod_with(plugin, 1).env()["FAKE_VISIBLE_CHIPS"] == "1"

    plugin.tell_chip("chip-3", "unhealthy")
    wait_for(lambda: "DeviceUnhealthy: fake.polydra.dev: device chip-3" in pod.events())
    pod.delete()
    wait_until_equal(lambda: list(plugin.setups()), ["chip-1"], timeout=60)
