"""Who is shown to hold a device, and what their pods are told."""

import json

import pytest
from bench.played_kubelet import PlayedKubelet
from harness.api import CLAIMS
from harness.node import FAKE
from harness.proxy import Answer
from harness.tenant import PODS, hold, reserve
from harness.waiting import wait_for, wait_until_equal


def told(node, pod):
    path = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={pod}"
    return sorted(event["reason"] for event in node.api.get(path)["items"])


def holders(node, device):
    devices = json.loads(node.command("devices", "-o", "json").stdout)
    return [(h["pod"], h["via"]) for d in devices if d["name"] == device for h in d["holders"]]


def device_findings(node):
    findings = json.loads(node.command("doctor", "-o", "json").stdout)["findings"]
    return str([one for one in findings if one["check"] == "devices"])


def test_a_claims_later_pod_is_told_and_shown_without_claim_status(node):
    node.config["kubernetes"]["claim_status"] = False
    node.install("fake", chips=1)
    node.start()
    node.wait_for_devices(1)
    claim = node.claim("chip-0")
    first = reserve(node, claim)
    node.kubelet().prepare(claim)
    node.api.patch(f"{CLAIMS}/{claim.name}/status", {"status": {"reservedFor": None}})
    second = reserve(node, claim)
    node.tell_chip("chip-0", "unhealthy")
    wait_until_equal(lambda: told(node, second), ["DeviceUnhealthy"])
    assert told(node, first) == []
    assert holders(node, "chip-0") == [(second, "")]
    assert json.loads(node.command("claims", "-o", "json").stdout)[0]["pods"] == [second]


def test_containers_are_still_shown_while_the_kubelet_restarts(node):
    node.config["log"] = {"level": "debug"}
    played = PlayedKubelet(node, FAKE)
    node.install("fake", chips=2)
    agent = node.start()
    node.wait_for_devices(2)
    claim = node.claim("chip-0")
    try:
        played.hold({claim: ["chip-0"]})
        node.kubelet().prepare(claim)
        wait_for(lambda: agent.metric("polydra_device_allocation_info", container="main"))
    finally:
        played.close()
    node.kubelet().prepare(node.claim("chip-1"))
    agent.wait_for_log("cannot list the containers")
    assert agent.metric("polydra_device_allocation_info", container="main") == [1]


def test_a_pod_that_is_gone_gets_no_event(node, kubelet):
    gone, stays = hold(node, FAKE, "chip-0"), hold(node, FAKE, "chip-1")
    node.api.delete(f"{PODS}/{gone}?gracePeriodSeconds=0")
    for chip in ("chip-0", "chip-1"):
        node.tell_chip(chip, "unhealthy")
    wait_for(lambda: told(node, stays))
    assert told(node, gone) == []


@pytest.mark.parametrize("user", ["system:node:node-1", "system:serviceaccount:a:b"])
def test_a_forbidden_pod_is_gone_only_to_the_kubelets_credentials(node, proxy, kubelet, user):
    forbidden, readable = hold(node, FAKE, "chip-0"), hold(node, FAKE, "chip-1")
    answers = {
        f"{PODS}/{forbidden}": Answer(403, {"details": {"name": forbidden}}),
        "/apis/authentication.k8s.io/v1/selfsubjectreviews": Answer(
            201, {"status": {"userInfo": {"username": user}}}
        ),
    }
    proxy.rule = lambda seen: answers.get(seen.path)
    for chip in ("chip-0", "chip-1"):
        node.tell_chip(chip, "unhealthy")
    wait_for(lambda: told(node, readable))
    lacks_permission = "serviceaccount" in user
    assert bool(told(node, forbidden)) == lacks_permission
    assert ("rbac.readPods=true" in node.agent.log) == lacks_permission


def test_the_pods_of_a_claim_that_is_reserved_for_their_group_are_shown_and_told(node):
    played = PlayedKubelet(node, FAKE)
    try:
        node.install("fake", chips=1)
        node.start()
        node.wait_for_devices(1)
        claim = node.claim("chip-0")
        group = {"apiGroup": "scheduling.k8s.io", "resource": "podgroups", "name": "g", "uid": "1"}
        node.api.patch(f"{CLAIMS}/{claim.name}/status", {"status": {"reservedFor": [group]}})
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        node.api.ensure(accounts, {"metadata": {"name": "default"}})
        spec = {"nodeName": node.name, "containers": [{"name": "main", "image": "none"}]}
        pod = claim.name
        node.api.create(PODS, {"metadata": {"name": pod}, "spec": spec})
        played.hold({claim: ["chip-0"]})
        node.kubelet().prepare(claim)
        node.tell_chip("chip-0", "unhealthy")
        wait_until_equal(lambda: told(node, pod), ["DeviceUnhealthy"])
        assert holders(node, "chip-0") == [(pod, "")]
    finally:
        played.close()


def test_a_restart_repeats_no_event_and_tells_what_changed_meanwhile(node, kubelet):
    unhealthy, repaired = hold(node, FAKE, "chip-0"), hold(node, FAKE, "chip-1")
    for chip, order in {"chip-2": "degraded", "chip-0": "unhealthy", "chip-1": "unhealthy"}.items():
        node.tell_chip(chip, order)
    wait_for(lambda: told(node, unhealthy) and told(node, repaired))
    node.agent.stop()
    node.tell_chip("chip-1", None)
    node.start()
    newcomer = hold(node, FAKE, "chip-2")
    wait_until_equal(lambda: told(node, newcomer), ["DeviceDegraded"])
    wait_until_equal(lambda: told(node, repaired), ["DeviceHealthy", "DeviceUnhealthy"])
    assert told(node, unhealthy) == ["DeviceUnhealthy"]


def test_a_chip_shows_the_holder_of_its_partition(node):
    node.install("fake", chips=2, partitions=2)
    agent, part = node.start(), "chip-0-part-1"
    pod = hold(node, FAKE, part)
    assert holders(node, "chip-0") == [(pod, part)]
    assert holders(node, part) == [(pod, "")]
    assert holders(node, "chip-0-part-0") == holders(node, "chip-1") == []
    assert f"default/{pod}(via:{part})" in node.command("devices").stdout
    assert agent.metric("polydra_device_allocated", device="chip-0") == [1]
    assert agent.metric("polydra_device_allocation_info", device="chip-0", via=part) == [1]
    assert agent.probe("/")[1].count(f"default/{pod}") == 1

    node.tell_chip("chip-0", "unhealthy")
    wait_for(lambda: told(node, pod))
    assert f"pod default/{pod} has it through {part}" in device_findings(node)
    assert f"{part} of fake" not in device_findings(node)
    assert told(node, pod) == ["DeviceUnhealthy"]


def test_doctor_names_a_lost_partition_although_another_chip_is_unhealthy(node):
    node.install("fake", chips=2, partitions=2)
    node.start()
    hold(node, FAKE, "chip-0-part-1")
    node.agent.stop()
    node.install("fake", partitions=0)
    node.tell_chip("chip-1", "unhealthy")
    node.start()
    wait_for(lambda: "chip-1 of fake is unhealthy" in device_findings(node))
    assert "chip-0-part-1 of fake is unhealthy" in device_findings(node)
