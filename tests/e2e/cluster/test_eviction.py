"""Kubernetes issue 141290, and our reading of selectors beside Kubernetes' own."""

import pytest
from harness.api import CLAIMS
from harness.cluster import PODS
from harness.controller import CONTROLLER
from harness.node import FAKE
from harness.program import Program
from harness.tainting import (
    EXTENDED_RESOURCE,
    Scene,
    rules_have_selectors,
    rules_path,
    selectors,
    taint,
)
from harness.waiting import wait_for, wait_until_equal


def chip_of(pod):
    name = pod.status.get("extendedResourceClaimStatus", {}).get("resourceClaimName")
    name = name or pod.api.get(f"{PODS}/{pod.name}")["spec"]["resourceClaims"][0]["name"]
    return pod.api.get(f"{CLAIMS}/{name}")["status"]["allocation"]["devices"]["results"][0][
        "device"
    ]


def test_a_pod_with_an_extended_resource_leaves_a_tainted_chip_only_with_the_controller(node, api):
    node.config["on_unhealthy"] = "evict"
    node.install("fake", chips=4)
    node.serve()
    node.add_class("extended", f'device.driver == "{FAKE}"', extendedResourceName=EXTENDED_RESOURCE)
    # The scheduler knows the classes in order, so after this pod it knows that one too.
    ordinary = node.run_pod()
    asking = [{"resources": {"limits": {EXTENDED_RESOURCE: "1"}}}]
    victim, ruled, bystander = (
        node.create_pod(containers=asking).wait_until_running() for _ in range(3)
    )
    chips = {pod.name: chip_of(pod) for pod in (ordinary, victim, ruled, bystander)}

    def holds_its_chip(pod):
        alive = "deletionTimestamp" not in api.get(f"{PODS}/{pod.name}")["metadata"]
        return alive and f"chip-{pod.run('ls /dev/fake')}" == chips[pod.name]

    node.tell_chip(chips[victim.name], "unhealthy")
    node.wait_for_taints({chips[victim.name]: "unhealthy:NoExecute"})
    node.tell_chip(chips[ordinary.name], "unhealthy")
    wait_for(lambda: not ordinary.exists(), "Kubernetes to evict the other pod", timeout=60)
    assert holds_its_chip(victim)

    command = [str(CONTROLLER), "run", "--kubeconfig", str(api.kubeconfig)]
    controller = Program(command, {}, node.root / "controller.log")
    selector = {"driver": FAKE, "device": chips[ruled.name]}
    rule = {"metadata": {"name": "repair"}, "spec": {"deviceSelector": selector, "taint": taint()}}
    try:
        wait_for(lambda: not victim.exists(), "the controller to evict the pod", timeout=60)
        assert f"Evicting, since the device {FAKE}/node-1/{chips[victim.name]}" in victim.events()
        assert holds_its_chip(ruled)
        api.create(rules_path(api), rule)
        wait_for(lambda: not ruled.exists(), "the rule to evict the pod", timeout=60)
        wait_until_equal(lambda: len(node.records()), 1)
        assert holds_its_chip(bystander)
        assert "DisruptionTarget" not in str(bystander.status["conditions"])
        assert sum(controller.metric("polydra_controller_evictions_total")) == 2
    finally:
        api.delete(rules_path(api))
        print(controller.log)
        controller.stop()


DEVICE = {
    "attributes": {
        "index": {"int": 3},
        "model": {"string": "Ember-2"},
        "cooled": {"bool": True},
        "firmware": {"version": "1.10.0-rc.2+b7"},
        "other.example.com/rack": {"string": "r1"},
    },
    "capacity": {"memory": {"value": "1.5Gi"}},
}
SELECTING = [
    "a.index * 2 - 7 / 2 == 3 && a.index in [1, 3] && a.cooled",
    "a.model.lowerAscii().startsWith('ember') && a.model.matches(r'r-\\d$') && size(a.model) == 7",
    "a.firmware.isGreaterThan(semver('1.9.0')) && a.firmware.isLessThan(semver('1.10.0-rc.10'))",
    "c.memory == quantity('1536Mi') && c.memory.compareTo(quantity('1.6G')) > 0",
    "device.attributes['other.example.com'].rack == 'r1' && !has(a.rack)",
    "size(device.attributes['none.test']) == 0 && !('none.test' in device.attributes)",
    "a.missing == 1 || a.?missing.orValue(5) == 5",
    "[1, 2, 3].filter(n, n < a.index).map(n, n * n) == [1, 4] && 'model' in a",
    "a.index != 'three' && !device.allowMultipleAllocations",
    "a.firmware != '1.0.0' && !('1.0.0' == a.firmware)",
    "!device.attributes[?'other.example.com'].missing.hasValue() && a.exists(k, k == 'index')",
]
NOT_SELECTING = [
    "a.index > 3 || !a.cooled",
    "a.missing == 1",
    "!(a.missing == 1)",
    "!(a.firmware == '1.0.0')",
    "!(a.firmware in ['1.0.0'])",
    "a.index / (a.index - 3) == 0",
    "a.model.matches('^mber')",
]


@pytest.fixture
def scene(api, controllers):
    scene = Scene(api, controllers.namespace)
    # With no kubelet, so that its pods stay as they are.
    api.create("/api/v1/nodes", {"metadata": {"name": scene.node}, "spec": {"unschedulable": True}})
    yield scene
    scene.close()
    api.delete(f"/api/v1/nodes/{scene.node}")


def test_cel_selects_the_devices_that_kubernetes_selects(scene, controllers):
    """Each device has a pod that Kubernetes looks after, and one that we do."""
    if not rules_have_selectors(scene.api):
        pytest.skip("from Kubernetes 1.35, a DeviceTaintRule selects only by names")
    theirs, ours = {}, {}
    for number, expression in enumerate(NOT_SELECTING + SELECTING):
        pool = f"pool-{number}"
        scene.publish(pool, **DEVICE)
        theirs[expression] = scene.holder(f"{pool}-k", devices=(f"{pool}/chip",), ordinary=True)
        ours[expression] = scene.holder(pool)
        bound = f"cel.bind(c, device.capacity[device.driver], {expression})"
        bound = f"cel.bind(a, device.attributes[device.driver], {bound})"
        scene.rule({"pool": pool, "selectors": selectors(bound)})

    def evicted(pods):
        return [expression for expression, pod in pods.items() if pod.is_evicted()]

    wait_until_equal(lambda: evicted(theirs), SELECTING)
    assert evicted(ours) == []
    controllers.start(wait_for="eviction")
    assert evicted(ours) == evicted(theirs) == SELECTING
