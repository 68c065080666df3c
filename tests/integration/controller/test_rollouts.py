"""Rollouts to synthetic Nodes. The test plays their agents, and the Job controller.

tests/unit/controller/rollouts has the state machine's transitions.
"""

import os
import random
import re

import pytest
import yaml
from harness.accelerator_config import Config
from harness.api import RESOURCE
from harness.build import SOURCE
from harness.fleet import DRIVER, PROGRESS, Fleet, node_of
from harness.waiting import wait_for, wait_until_equal

FLAGS = ("--configs-enabled=false",)


@pytest.fixture
def fleet(controllers):
    fleet = Fleet(controllers)
    yield fleet
    fleet.close()


@pytest.fixture
def controller(fleet, controllers):
    return controllers.start(*FLAGS, wait_for="rollouts")


def container_of(job):
    return job["spec"]["template"]["spec"]["containers"][0]


def add_pod(node, name, resources=None, **more):
    """Running, as far as the API can tell."""
    pods = f"/api/v1/namespaces/{node.fleet.namespace}/pods"
    container = {"name": "main", "image": "x", "resources": {"limits": resources or {}}}
    metadata = {"name": name, "labels": {"app": name}, **more.pop("metadata", {})}
    spec = {"nodeName": node.name, "containers": [container], **more}
    pod = node.api.create(pods, {"metadata": metadata, "spec": spec})
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    node.api.patch(f"{pods}/{name}/status", {"status": status})
    return f"{pods}/{name}", pod["metadata"]["uid"]


def add_claim(node, name, pod_uid, driver=DRIVER):
    claims = f"{RESOURCE}/namespaces/{node.fleet.namespace}/resourceclaims"
    spec = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "any"}}]}}
    node.api.create(claims, {"metadata": {"name": name}, "spec": spec})
    result = {"request": "r", "driver": driver, "pool": node.name, "device": "tt-0"}
    status = {
        "allocation": {"devices": {"results": [result]}},
        "reservedFor": [{"resource": "pods", "name": name, "uid": pod_uid}],
    }
    node.api.patch(f"{claims}/{name}/status", {"status": status})
    return f"{claims}/{name}"


@pytest.mark.concurrency
def test_twenty_nodes_never_exceed_the_limits_though_the_controller_is_killed(fleet, controllers):
    most = 3
    nodes = {node.name: node for node in fleet.nodes(20)}
    theirs = nodes[max(nodes)]
    theirs.cordon()
    theirs.label("polydra.dev/skip-rollout")
    chance = random.Random(os.environ.get("POLYDRA_SEED", "0"))
    with fleet.history() as history:
        config = fleet.config(maxParallelUpgrades=most, maxUnavailable="25%")
        controller = controllers.start(*FLAGS)
        wait_until_equal(lambda: len(fleet.jobs()), most)
        for number in range(19):
            job = wait_for(lambda: next((j for j in fleet.jobs() if not j["status"]), None))
            nodes[node_of(job)].install("2.0.0")
            if number % 3 == 0:  # A few of its writes later, so that each kill meets another step.
                writes = len(history) + chance.randrange(4 if number < 15 else 2)
                wait_for(lambda writes=writes: len(history) >= writes)
                controller.kill()
                controller = controllers.start(*FLAGS)
        config.wait_for_rollout("Complete", upToDate=19, skipped=1)

    working = [sum(PROGRESS in n["metadata"]["labels"] for n in one.values()) for one in history]
    cordoned = [sum("unschedulable" in n["spec"] for n in one.values()) for one in history]
    assert (max(working), max(cordoned), cordoned[-1]) == (most, most + 1, 1)
    assert theirs.cordoned
    assert sorted(map(node_of, fleet.jobs())) == sorted(nodes)[:19], "one Job each"


def test_without_auto_upgrade_only_an_approved_node_starts_and_firmware_is_opt_in(
    fleet, controller
):
    waiting, approved = fleet.nodes(2)
    config = fleet.config(
        driver={"env": [{"name": "V", "value": "$(TARGET_VERSION)"}]}, autoUpgrade=None
    )
    config.wait_for_rollout("AwaitingApproval", awaitingApproval=2)
    approved.approve()
    job = approved.install("2.0.0+abc")
    assert [one.get("value") for one in container_of(job)["env"]] == [
        None,
        "2.0.0",
        "$(TARGET_VERSION)",
    ]
    status = config.wait_for_rollout("AwaitingApproval", upToDate=1)
    assert status["nodes"] == [
        {
            "name": waiting.name,
            "state": "AwaitingApproval",
            "driverVersion": "1.0.0",
            "firmwareVersion": "7.0.0",
        }
    ]
    config.change(rollout={"driver": {"version": "3.0.0"}})
    config.wait_for_rollout("AwaitingApproval", awaitingApproval=2)
    assert len(fleet.jobs()) == 1
    assert not approved.cordoned


def test_only_holders_are_evicted_and_the_installer_waits_for_their_release(fleet, controller):
    (node,) = fleet.nodes(1)
    api = fleet.api

    def with_claim(name, driver):
        path, uid = add_pod(node, name, resourceClaims=[{"name": "c", "resourceClaimName": name}])
        return path, add_claim(node, name, uid, driver)

    claimant, claim = with_claim("claimant", DRIVER)
    plugin, _ = add_pod(node, "plugin", {"tenstorrent.com/chip": 1})
    extended, uid = add_pod(node, "extended", {"example.com/alias": 1})
    mapping = {"containerName": "main", "resourceName": "example.com/alias", "requestName": "r"}
    named = {"resourceClaimName": "extended", "requestMappings": [mapping]}
    api.patch(f"{extended}/status", {"status": {"extendedResourceClaimStatus": named}})
    claims = [claim, add_claim(node, "extended", uid), add_claim(node, "unbound", "some-uid")]
    bystanders = [add_pod(node, "plain")[0], with_claim("other", "other.example.com")[0]]
    budgets = f"/apis/policy/v1/namespaces/{fleet.namespace}/poddisruptionbudgets"
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "plugin"}}}
    api.create(budgets, {"metadata": {"name": "b"}, "spec": spec})

    def terminating(path):
        return "deletionTimestamp" in api.get(path)["metadata"]

    fleet.config()
    wait_for(lambda: "plugin (kept by its disruption budget)" in node.progress.get("message", ""))
    assert [terminating(one) for one in (claimant, extended, plugin)] == [True, True, False]
    api.delete(f"{budgets}/b")
    wait_for(lambda: terminating(plugin))
    for pod in (claimant, extended, plugin):
        api.delete(f"{pod}?gracePeriodSeconds=0")
    for one in claims[:2]:
        api.patch(f"{one}/status", {"status": {"reservedFor": None}})
    wait_until_equal(
        lambda: node.progress["message"],
        f"waiting for claim {fleet.namespace}/unbound (still reserved)",
    )
    assert node.jobs() == []
    api.delete(claims[2])
    node.install("2.0.0")
    node.wait_for_phase(None)
    assert not any(map(terminating, bystanders))


def test_a_drain_waits_for_a_groups_pods_that_may_be_binding_and_not_for_its_claim(
    fleet, controller
):
    (node,) = fleet.nodes(1)
    api = node.api
    group = {"apiGroup": "scheduling.k8s.io", "resource": "podgroups", "name": "g", "uid": "1"}
    api.patch(f"{add_claim(node, 'shared', '1')}/status", {"status": {"reservedFor": [group]}})
    uses = [{"name": "c", "resourceClaimName": "shared"}]
    fresh, nominated, parked = (
        add_pod(node, name, nodeName="", resourceClaims=uses)[0]
        for name in ("fresh", "nominated", "parked")
    )
    add_pod(node, "unrelated", nodeName="")

    def turn_down(pod, nomination=None):
        conditions = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
        status = {"phase": "Pending", "conditions": conditions, "nominatedNodeName": nomination}
        api.patch(f"{pod}/status", {"status": status})

    turn_down(nominated, node.name)
    turn_down(parked)
    fleet.config()
    wait_for(lambda: "being scheduled" in node.progress.get("message", ""))
    assert re.findall(r"/(\w+) \(", node.progress["message"]) == ["fresh", "nominated"]
    assert node.jobs() == []
    for pod in (fresh, nominated):
        turn_down(pod)
    node.install("2.0.0")
    node.wait_for_phase(None)


def test_a_pod_that_is_too_large_to_tell_is_drained(fleet, controller):
    (node,) = fleet.nodes(1)
    limits = {f"example.com/r{number}": 1 for number in range(5000)}
    large, _ = add_pod(node, "large", {"tenstorrent.com/chip": 1, **limits})
    fleet.config()
    wait_for(lambda: "deletionTimestamp" in fleet.api.get(large)["metadata"])


def test_a_device_plugins_partitions_and_shares_are_drained_and_its_vendors_nics_are_not(
    fleet, controller
):
    (node,) = fleet.nodes(1)
    names = {"mig": "mig-1g.10gb", "share": "gpu.shared", "nic": "hostdev"}
    pods = {pod: add_pod(node, pod, {f"nvidia.com/{name}": 1})[0] for pod, name in names.items()}
    fleet.config(backend="nvidia")

    def evicted():
        return [
            n for n, pod in pods.items() if "deletionTimestamp" in fleet.api.get(pod)["metadata"]
        ]

    wait_for(lambda: "terminating" in node.progress.get("message", ""))
    assert evicted() == ["mig", "share"]


def test_a_failure_halts_the_rest_and_a_corrected_installer_resumes(fleet, controller):
    failing, draining, last = fleet.nodes(3)
    holder, _ = add_pod(draining, "holder", {"tenstorrent.com/chip": 1})
    config = fleet.config(maxParallelUpgrades=2, maxUnavailable="100%")
    draining.wait_for_phase("Draining")
    fleet.end_job(failing.next_job(), "BackoffLimitExceeded")
    status = config.wait_for_rollout("Halted", failed=1, inProgress=0, pending=2)
    assert "BackoffLimitExceeded" in status["nodes"][0]["message"]
    assert [one.cordoned for one in (failing, draining, last)] == [True, False, False]
    assert controller.metric("polydra_controller_rollout_nodes", state="failed") == [1]

    fleet.api.delete(f"{holder}?gracePeriodSeconds=0")
    failing.approve()
    fleet.end_job(failing.next_job(), "BackoffLimitExceeded")
    failing.wait_for_phase("Failed")
    config.change(rollout={"driver": {"image": "corrected"}})
    assert container_of(failing.install("2.0.0"))["image"] == "corrected"
    failing.wait_for_phase(None)
    assert not failing.cordoned


def test_a_pause_lets_installers_end_and_starts_none(fleet, controller):
    installing, draining = fleet.nodes(2)
    holder, _ = add_pod(draining, "holder", {"tenstorrent.com/chip": 1})
    config = fleet.config(maxParallelUpgrades=2, maxUnavailable=2)
    installing.wait_for_phase("Installing")
    draining.wait_for_phase("Draining")
    config.change_policy(paused=True)
    draining.wait_for_phase(None)
    fleet.api.delete(f"{holder}?gracePeriodSeconds=0")
    installing.install("2.0.0")
    config.wait_for_rollout("Paused", upToDate=1, pending=1)
    assert not draining.cordoned
    assert draining.jobs() == []
    config.change_policy(paused=False)
    draining.install("2.0.0")


def test_someone_elses_cordon_is_never_lifted(fleet, controllers, controller):
    nodes = earlier, replaced, kept, lifted = fleet.nodes(4)
    earlier.cordon()
    config = fleet.config(maxParallelUpgrades=0, maxUnavailable="100%")
    for node in nodes:
        node.wait_for_phase("Installing")
    lifted.cordon(False)
    wait_for(lambda: lifted.cordoned, "the rollout to cordon it again")
    kept.annotate("polydra.dev/keep-cordon")
    controller.kill()
    replaced.cordon(False)
    replaced.cordon()
    for node in nodes:
        node.install("2.0.0")
    controllers.start(*FLAGS)
    config.wait_for_rollout("Complete")
    assert [node.cordoned for node in nodes] == [True, True, True, False]


def test_firmware_follows_under_one_cordon_and_its_reboot_may_lose_the_driver(fleet, controller):
    (node,) = fleet.nodes(1)
    with fleet.history() as history:
        config = fleet.config(firmware={"enabled": True, "needsReboot": True})
        assert "activeDeadlineSeconds" in node.install("2.0.0")["spec"]
        flash = node.install("2.0.0")
        assert container_of(flash)["image"] == "flasher"
        assert "activeDeadlineSeconds" not in flash["spec"]
        node.wait_for_phase("Rebooting")
        node.report("2.0.0", vanished=True)
        node.boot()
        assert container_of(node.install("2.0.0", "8.0.0"))["image"] == "installer"
        config.wait_for_rollout("Complete")
    cordons = "".join(
        "c" if "unschedulable" in state[node.name]["spec"] else " " for state in history
    )
    assert len(cordons.split()) == 1
    assert len(node.jobs()) == 3


def test_an_installer_is_never_cut_short_or_run_twice_unasked(fleet, controller):
    slow, deleted = fleet.nodes(2)
    for node in (slow, deleted):
        node.report("2.0.0")
    config = fleet.config(firmware={"enabled": True}, maxParallelUpgrades=2, maxUnavailable=2)
    flash = slow.next_job()
    name = deleted.wait_for_phase("Installing")["job"]
    fleet.api.delete(f"{fleet.jobs_path}/{name}?propagationPolicy=Background")
    assert "was deleted" in deleted.wait_for_phase("Failed")["message"]
    config.change_policy(installTimeoutSeconds=1)
    assert "timed out" in slow.wait_for_phase("Failed")["message"]
    slow.approve()
    config.delete()
    deleted.wait_for_phase(None)
    assert [slow.cordoned, deleted.cordoned] == [True, False]
    assert fleet.jobs() == [flash]
    fleet.end_job(flash)
    wait_for(lambda: not slow.cordoned)


def test_a_node_that_is_no_longer_selected_is_released(fleet, controller):
    (node,) = fleet.nodes(1)
    fleet.config()
    job = node.next_job()
    node.label("fleet", None)
    try:
        fleet.end_job(job)
        wait_for(lambda: not node.cordoned)
    finally:
        fleet.api.delete(node.path)


def test_colliding_configs_install_nothing(fleet, controller):
    fleet.nodes(1)
    Config(fleet.api, "rival", nodeSelector=fleet.selector)
    assert "shares a node" in fleet.config().wait_for_rollout("Blocked")["message"]
    assert fleet.jobs() == []


@pytest.mark.parametrize("vendor", ["tenstorrent", "furiosa"])
def test_the_examples_make_jobs_that_the_server_takes(fleet, controller, vendor):
    (node,) = fleet.nodes(1)
    spec = yaml.safe_load((SOURCE / f"packaging/examples/configs/{vendor}.yaml").read_text())[
        "spec"
    ]
    rollout = spec["rollout"]
    rollout["firmware"]["enabled"] = True
    rollout["driverName"] = DRIVER
    config = Config(fleet.api, vendor, **{**spec, "nodeSelector": fleet.selector})
    node.api.patch(f"{node.path}/status", {"status": {"nodeInfo": {"osImage": "Ubuntu 24.04 LTS"}}})
    for tool in rollout.get("tools", []):
        job = node.next_job()
        assert container_of(job)["command"] == tool["command"]
        fleet.end_job(job)
    node.approve()
    if "hostManagedIf" in rollout["driver"]:
        fleet.end_job(node.next_job(), "PodFailurePolicy")
    versions = [rollout["driver"]["version"], "7.0.0"]
    for part in ("driver", "firmware"):
        assert f"polydra-{part}-" in node.install(*versions)["metadata"]["name"]
        if rollout[part].get("needsReboot"):
            node.wait_for_phase("Rebooting")
            node.boot()
        versions[1] = rollout["firmware"]["version"]
    job = node.next_job()
    assert container_of(job)["command"] == rollout["validation"]["command"]
    fleet.end_job(job)
    config.wait_for_rollout("Complete", upToDate=1)


def test_a_holder_that_would_come_back_under_the_installer_is_waited_for(fleet, controller):
    (node,) = fleet.nodes(1)
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": "r",
        "uid": "u",
        "controller": True,
    }
    tolerant = {"resources": {"tenstorrent.com/chip": 1}, "tolerations": [{"operator": "Exists"}]}
    owned, _ = add_pod(node, "owned", metadata={"ownerReferences": [owner]}, **tolerant)
    daemon_set = {"ownerReferences": [{**owner, "kind": "DaemonSet"}]}
    exporter, _ = add_pod(node, "exporter", tolerant["resources"], metadata=daemon_set)
    lone, _ = add_pod(node, "lone", **tolerant)
    fleet.config()
    wait_for(lambda: "owned (which tolerates the cordon" in node.progress.get("message", ""))
    assert "exporter (a DaemonSet's" in node.progress["message"]
    evicted = ["deletionTimestamp" in fleet.api.get(p)["metadata"] for p in (owned, exporter, lone)]
    assert evicted == [False, False, True]


def test_with_the_admission_policy_only_holders_that_it_would_keep_away_are_evicted(
    fleet, controllers
):
    (node,) = fleet.nodes(1)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "u"}
    metadata = {"ownerReferences": [{**owner, "controller": True}]}
    pods = {"by-plugin": add_pod(node, "by-plugin", {"tenstorrent.com/chip": 1}, metadata=metadata)}
    for name in ("by-claim", "in-group"):
        uses = [{"name": "c", "resourceClaimName": name}]
        pods[name] = add_pod(node, name, metadata=metadata, resourceClaims=uses)
        claim = add_claim(node, name, pods[name][1])
    group = {"apiGroup": "scheduling.k8s.io", "resource": "podgroups", "name": "g", "uid": "1"}
    fleet.api.patch(f"{claim}/status", {"status": {"reservedFor": [group]}})
    controllers.start(*FLAGS, "--rollouts-admission-policy=true")
    fleet.config()
    wait_for(lambda: "by-claim (terminating)" in node.progress.get("message", ""))
    assert re.findall(r"/([-\w]+) \(a DaemonSet", node.progress["message"]) == [
        "by-plugin",
        "in-group",
    ]
    assert node.metadata["labels"]["polydra.dev/withheld-driver"] == DRIVER


def test_a_spec_that_is_found_invalid_cordons_no_node(fleet, controllers):
    fleet.nodes(1)
    controllers.start("--configs-defaults", '{"image": "polydra:test"}', wait_for="rollouts")
    config = fleet.config(autoUpgrade=False)
    config.wait_for_rollout("AwaitingApproval")
    with fleet.history() as history:
        auto = {"upgradePolicy": {"autoUpgrade": True}}
        config.change(runAgent=True, backends={"tt": {"reset": "alwys"}}, rollout=auto)
        assert config.wait_for_problems("InvalidSpec").startswith("backends.tt")
        assert "invalid" in config.wait_for_rollout("Blocked")["message"]
    assert not any(node["spec"].get("unschedulable") for one in history for node in one.values())
