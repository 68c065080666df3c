"""Shares, partitions on demand and device metadata, with the real scheduler and runtime."""

import json
import re
import tomllib

import pytest
from harness.api import CLAIMS
from harness.cluster import request
from harness.guide import Guide, kubectl
from harness.node import FAKE, METADATA
from harness.waiting import wait_for, wait_until_equal

GATES = ["gates", pytest.param("none", marks=pytest.mark.alpha_gates_off)]
USER = {"runAsUser": 1000, "runAsGroup": 1000}
GPU = "gpu.example.com"


def limited(node, resource, count=1, **spec):
    return node.create_pod(containers=[{"resources": {"limits": {resource: count}}}], **spec)


def wait_until_allocatable(node, resource, count):
    def allocatable():
        return node.api.get("/api/v1/nodes/node-1")["status"]["allocatable"].get(resource)

    wait_until_equal(allocatable, str(count), timeout=60)


@pytest.mark.parametrize("gates", GATES)
def test_three_pods_share_a_chip_and_a_fourth_waits(node, gates):
    node.config["on_unhealthy"] = "evict"
    node.install("fake", chips=1, shares=3)
    node.serve()
    claims = [node.request_claim() for _ in range(3)]
    # One at a time, because of a race in the scheduler that docs/kubernetes.md describes.
    pods = [node.create_pod(claim, securityContext=USER).wait_until_running() for claim in claims]
    assert [pod.run("ls /dev/fake") for pod in pods] == ["0"] * 3
    fourth = node.create_pod(node.request_claim())
    fourth.wait_until_unschedulable()
    held = "polydra_device_allocation_info"
    wait_for(lambda: all(node.agent.metric(held, pod=pod.name, container="main") for pod in pods))

    text = pods[0].run(
        f"head -n 1 {METADATA}/resourceclaims/{claims[0]}/chips/{FAKE}-metadata.json"
    )
    (device,) = json.loads(text)["requests"][0]["devices"]
    (result,) = node.api.get(f"{CLAIMS}/{claims[0]}")["status"]["allocation"]["devices"]["results"]
    assert (device["name"], device["attributes"]["model"]) == (result["device"], {"string": "fake"})

    pods.pop().delete()
    pods.append(fourth.wait_until_running())
    assert len(node.setups()["chip-0"]) == 3
    node.tell_chip("chip-0", "unhealthy")
    if gates == "gates":
        wait_for(
            lambda: not any(pod.exists() for pod in pods), "every holder's eviction", timeout=60
        )
    else:
        wait_for(lambda: all("DeviceUnhealthy" in pod.events() for pod in pods), "the Events")


@pytest.mark.parametrize("gates", GATES)
def test_the_commands_of_the_guide_to_sharing(node, root, request, gates):
    """Its shares run without consumable capacity, as it advises, and its amounts with that."""
    request.addfinalizer(lambda: kubectl("delete", "deployments,resourceclaimtemplates", "--all"))
    guide = Guide("sharing.md", root)
    node.install("fake", chips=1)
    node.apply_example("fake/device-class.yaml")
    node.serve()
    guide.run_step()
    wait_until_equal(node.leftovers, [])

    (settings,) = re.findall(r"(?s)```toml\n(.*?)```", guide.text)
    node.install("fake", **tomllib.loads(settings)["backends"]["fake"])
    node.restart().wait_until_ready()
    if gates == "gates":
        guide.skip_step()
        guide.finish()
    else:
        guide.run_step()


def test_pods_share_a_chip_by_memory(node):
    node.install("fake", chips=1, shares=8)
    node.serve()
    pods = [
        node.run_pod(request(capacity={"requests": {"memory": size}})) for size in ("4Gi", "10Gi")
    ]
    pods.append(node.run_pod())
    assert [int(pod.env()["FAKE_MEMORY_0"]) >> 30 for pod in pods] == [4, 10, 2]
    node.create_pod(node.request_claim()).wait_until_unschedulable()


@pytest.mark.parametrize("gates", GATES)
def test_a_request_for_two_chips_never_runs_on_one(node, gates):
    node.install("fake", chips=2, shares=3)
    node.serve()
    kind, attribute = ("distinct", "device") if gates == "gates" else ("match", "replica")
    apart = [{f"{kind}Attribute": f"polydra.dev/{attribute}"}]
    assert node.run_pod(request(count=2), constraints=apart).env()["FAKE_VISIBLE_CHIPS"] == "0,1"
    only_one = request(count=2, where="a.index == 0")
    node.create_pod(node.request_claim(only_one, constraints=apart)).wait_until_unschedulable()
    pod = node.create_pod(node.request_claim(only_one))
    fix = f"the constraint {kind}Attribute: polydra.dev/{attribute}"
    wait_for(lambda: fix in pod.events(), "the refusal")


@pytest.mark.parametrize("gates", GATES)
def test_a_pod_gets_a_partition_that_did_not_exist_before_it(node, gates):
    # Without counters, a cluster can have either the chips or their partitions.
    node.install("fake", chips=1, partitions=2, on_demand=True, whole_chips=gates == "gates")
    node.serve()
    assert not node.partitions()
    claim = node.request_claim(request(where='a.unit == "partition"'))
    pod = node.create_pod(claim).wait_until_running()
    assert node.partitions() == ["chip-0-part-0"]
    assert pod.env()["FAKE_INSTANCE_0_0"] == node.api.get(f"{CLAIMS}/{claim}")["metadata"]["uid"]
    pod.delete()
    wait_until_equal(node.leftovers, [])


# The node's resource outlives the plugin, and would hide a DeviceClass's of the same name.
@pytest.mark.alpha_gates_off
def test_a_device_plugin_shares_partitions_that_it_makes_on_demand(node):
    node.config["mode"] = "device-plugin"
    node.install("fake", chips=1, partitions=2, on_demand=True, whole_chips=False, shares=2)
    node.install("gpu", "gpu_like")
    node.start()
    wait_until_allocatable(node, "polydra.dev/fake", 4)
    both, *others = (
        limited(node, "polydra.dev/fake", count).wait_until_running() for count in (2, 1, 1)
    )
    assert both.run("ls /dev/fake").split() == ["0.0", "0.1"]
    assert sorted(pod.run("ls /dev/fake") for pod in others) == ["0.0", "0.1"]
    limited(node, "polydra.dev/fake").wait_until_unschedulable()
    wait_until_equal(
        lambda: node.agent.metric("polydra_device_allocation_info", backend="fake"), [1] * 4
    )

    wait_until_allocatable(node, "example.com/gpu", 1)
    assert opens_both_nodes(limited(node, "example.com/gpu", securityContext=USER))


def opens_both_nodes(pod):
    script = ": <>/dev/gpu/open && : <>/dev/gpu/render && stat -c %a /dev/gpu/open /dev/gpu/render"
    return pod.wait_until_running().run(script).split() == ["666", "660"]


def test_a_user_opens_nodes_that_the_host_does_not_have(node):
    node.install("gpu", "gpu_like")
    node.serve(GPU)
    pod = node.create_pod(node.request_claim(request(driver=GPU)), securityContext=USER)
    assert opens_both_nodes(pod)
    assert "44" in pod.run("id -G").split()
