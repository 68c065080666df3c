"""status.devices under real RBAC permissions and admission, whatever bytes a claim holds."""

import json
import uuid

import pytest
import yaml
from harness.api import RESOURCE, ApiError
from harness.api_server import write_kubeconfig
from harness.build import SOURCE
from harness.commands import Findings
from harness.kubelet import Claim
from harness.node import FAKE, opaque
from harness.waiting import wait_for, wait_until_equal

RBAC = "/apis/rbac.authorization.k8s.io/v1"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
PROTOBUF = "application/vnd.kubernetes.protobuf"
OTHER = "other.example.com"
# json.dumps puts spaces into these, as it does for any client written in Python.
PARAMETERS = {"z": "<spaced>", "a": 1.0}
THEIR_DATA = {"z": "theirs", "a": 1}


def needs_1_36(node):
    if int(node.api.get("/version")["minor"]) < 36:
        pytest.skip("resourceclaims/driver is checked from Kubernetes 1.36")


def example_rules(without=lambda resource, verb: False):
    _, role, _ = yaml.safe_load_all((SOURCE / "packaging/examples/rbac.yaml").read_text())
    for rule in role["rules"]:
        rule["verbs"] = [verb for verb in rule["verbs"] if not without(rule["resources"][0], verb)]
    return [rule for rule in role["rules"] if rule["verbs"]]


def grant(node, rules, namespace=None):
    scope, kind = (f"/namespaces/{namespace}", "Role") if namespace else ("", "ClusterRole")
    roles, metadata = f"{RBAC}{scope}/{kind.lower()}", {"name": node.name}
    node.api.create(f"{roles}s", {"metadata": metadata, "rules": rules})
    subjects = [{"kind": "ServiceAccount", "name": node.name, "namespace": "default"}]
    reference = {"kind": kind, "name": node.name}
    node.api.create(
        f"{roles}bindings", {"metadata": metadata, "roleRef": reference, "subjects": subjects}
    )


@pytest.fixture
def start(node, server):
    """Starts an agent as a service account with these rules, and returns its kubelet."""

    def start(rules, bound=True):
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        node.api.create(accounts, {"metadata": {"name": node.name}})
        grant(node, rules)
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": node.name}}
        answer = node.api.create(f"{accounts}/{node.name}/token", {"spec": spec if bound else {}})
        cluster = {"server": server.url, "certificate-authority": str(server.authority.certificate)}
        user = {"token": answer["status"]["token"]}
        path = write_kubeconfig(node.root / "account.conf", cluster, user)
        node.config["kubernetes"]["kubeconfig"] = str(path)
        node.install("fake", chips=4)
        node.start()
        node.wait_for_devices(4)
        return node.kubelet()

    return start


def path_of(claim):
    return f"{RESOURCE}/namespaces/{claim.namespace}/resourceclaims/{claim.name}"


def allocate(node, chip, *, spaced=False, shared=False, namespace="default", name=None):
    """Tied to the node, as by the scheduler. A `shared` one has another driver's entry too."""
    claim = Claim("", name or f"c-{uuid.uuid4().hex[:8]}", namespace)
    spec = {"devices": {"requests": [{"name": "chips", "exactly": {"deviceClassName": "any"}}]}}
    collection = path_of(claim).rpartition("/")[0]
    body = node.api.create(collection, {"metadata": {"name": claim.name}, "spec": spec})
    ours, theirs = ({"driver": one, "pool": node.name, "device": chip} for one in (FAKE, OTHER))
    on_node = {"key": "metadata.name", "operator": "In", "values": [node.name]}
    devices = {
        "results": [{"request": "chips", **one} for one in ([ours, theirs] if shared else [ours])],
        "config": [opaque(PARAMETERS, OTHER)] if spaced else [],
    }
    selector = {"nodeSelectorTerms": [{"matchFields": [on_node]}]}
    body["status"] = {
        "allocation": {"devices": devices, "nodeSelector": selector},
        "devices": [{**theirs, "data": THEIR_DATA}] if shared else [],
    }
    node.api.request("PUT", f"{path_of(claim)}/status", body)
    return Claim(body["metadata"]["uid"], claim.name, namespace)


def entry(node, claim):
    entries = node.api.get(path_of(claim))["status"].get("devices", [])
    return next((one for one in entries if one["driver"] == FAKE), None)


def health(node, claim):
    conditions = (entry(node, claim) or {}).get("conditions", [])
    return [one["reason"] for one in conditions if one["type"] == "Healthy"]


def stored_bytes(node, claim):
    connection = node.api.connect()
    connection.request("GET", path_of(claim), headers={"Accept": PROTOBUF})
    stored = connection.getresponse().read()
    connection.close()
    return stored


def writes(node, **labels):
    return sum(
        node.agent.metric("polydra_api_requests_total", resource="resourceclaims/status", **labels)
    )


def api_finding(node):
    return Findings(node.command("doctor", "-o", "json")).text("api")


def test_a_claim_with_spaced_parameters_gets_the_same_status_as_any_other(node, start):
    kubelet = start(example_rules())
    plain, spaced = allocate(node, "chip-0"), allocate(node, "chip-1", spaced=True, shared=True)
    kubelet.prepare_batch(plain, spaced)
    wait_for(lambda: entry(node, plain) and entry(node, spaced))
    assert entry(node, spaced)["data"].keys() == entry(node, plain)["data"].keys()
    ready = entry(node, spaced)["conditions"][0]
    assert (
        ready["lastTransitionTime"]
        >= node.api.get(path_of(spaced))["metadata"]["creationTimestamp"]
    )
    assert ready | {"lastTransitionTime": ""} == entry(node, plain)["conditions"][0] | {
        "lastTransitionTime": ""
    }
    node.tell_chip("chip-1", "unhealthy")
    wait_until_equal(lambda: health(node, spaced), ["Unhealthy"])
    assert entry(node, spaced)["conditions"][0] == ready
    for kept in (PARAMETERS, THEIR_DATA):
        assert json.dumps(kept).encode() in stored_bytes(node, spaced)
    wait_until_equal(lambda: writes(node, method="PUT", code="200"), 2)
    assert api_finding(node).startswith("ok")


def test_an_update_that_meets_a_change_starts_over(node, proxy, kubelet):
    claim = allocate(node, "chip-0", spaced=True)
    consumers = [{"resource": "pods", "name": "late", "uid": "1"}]

    def reserve_once(seen):
        if seen.method == "PUT" and "resourceclaims" in seen.path:
            proxy.rule = lambda _: None
            body = node.api.get(path_of(claim))
            body["status"]["allocation"]["devices"]["config"] = [opaque(PARAMETERS, OTHER)]
            body["status"]["reservedFor"] = consumers
            node.api.request("PUT", f"{path_of(claim)}/status", body)

    proxy.rule = reserve_once
    kubelet.prepare(claim)
    wait_for(lambda: entry(node, claim))
    assert node.api.get(path_of(claim))["status"]["reservedFor"] == consumers


def test_a_role_that_may_only_patch_loses_only_the_spaced_claims(node, start):
    kubelet = start(example_rules(lambda what, verb: "claims" in what and "update" in verb))
    kubelet.prepare(allocate(node, "chip-0", spaced=True))
    node.agent.wait_for_log("some claims get no status.devices.*403 to PUT")
    plain = allocate(node, "chip-1")
    kubelet.prepare(plain)
    wait_for(lambda: entry(node, plain))
    assert "may not update resourceclaims/status" in api_finding(node)
    assert api_finding(node).startswith("warning")


@pytest.mark.parametrize("missing", ["resourceclaims/status", "resourceclaims/driver"])
def test_a_missing_permission_costs_one_write_for_each_namespace(node, start, missing):
    if missing.endswith("driver"):
        needs_1_36(node)
    kubelet = start(example_rules(lambda resource, _: resource == missing))
    node.api.create("/api/v1/namespaces", {"metadata": {"name": node.name}})
    grant(node, example_rules(lambda resource, _: resource != missing), node.name)
    kubelet.prepare_batch(*(allocate(node, f"chip-{index}") for index in range(3)))
    node.agent.wait_for_log("claims get no status.devices; grant")
    permitted = allocate(node, "chip-3", namespace=node.name)
    kubelet.prepare(permitted)
    wait_for(lambda: writes(node, code="200"))
    assert entry(node, permitted)
    assert writes(node) == 2
    assert f"patch {missing}" in api_finding(node)


def test_doctor_knows_that_a_token_of_no_node_needs_another_verb(node, start):
    needs_1_36(node)
    start(example_rules(), bound=False).prepare(allocate(node, "chip-0"))
    node.agent.wait_for_log("claims get no status.devices; grant.*422")
    assert f"may not arbitrary-node:patch resourceclaims/driver for {FAKE}" in api_finding(node)


def test_a_role_for_one_driver_is_enough_beside_another_drivers_spaced_data(node, start):
    needs_1_36(node)
    rules = example_rules()
    (by_driver,) = (rule for rule in rules if rule["resources"] == ["resourceclaims/driver"])
    by_driver["resourceNames"] = [FAKE]
    claim = allocate(node, "chip-0", shared=True)
    start(rules).prepare(claim)
    wait_for(lambda: entry(node, claim))
    assert writes(node, method="PATCH", code="422") == 1
    assert api_finding(node).startswith("ok")


def test_a_policy_that_refuses_one_claim_silences_no_other(node, start):
    refused = allocate(node, "chip-0", name=node.name)
    rule = {
        "apiGroups": ["resource.k8s.io"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["resourceclaims/status"],
        "resourceNames": [refused.name],
    }
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "reason": "Forbidden"}],
    }
    binding = {"policyName": node.name, "validationActions": ["Deny"]}
    for kind, spec in {"policies": policy, "policybindings": binding}.items():
        body = {"metadata": {"name": node.name}, "spec": spec}
        node.api.create(f"{ADMISSION}/validatingadmission{kind}", body)

    def is_in_force():
        try:
            node.api.patch(f"{path_of(refused)}/status?dryRun=All", {})
        except ApiError as error:
            return error.status == 403
        return False

    kubelet = start(example_rules())
    wait_for(is_in_force)
    kubelet.prepare(refused)
    node.agent.wait_for_log("some claims get no status.devices.*ValidatingAdmissionPolicy")
    other = allocate(node, "chip-1")
    kubelet.prepare(other)
    wait_for(lambda: entry(node, other))
