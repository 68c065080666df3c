"""What the token of an agent's pod may write, in every version of the API."""

import json
import os
import ssl
import urllib.request
from urllib.error import HTTPError

import pytest
from harness.api import CLAIMS, RESOURCE, SLICES
from harness.node import FAKE
from harness.release import IN_NAMESPACE, Release
from harness.waiting import wait_for

ALLOWED = "allowed"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
DRIVER = "admission.example.com"
CONSUMER = {"resource": "pods", "name": "a", "uid": "1"}
every_version = pytest.mark.parametrize("version", ["v1", "v1beta2", "v1beta1"])


class Caller:
    def __init__(self, api, **token_spec):
        request = {"spec": token_spec}
        answer = api.create(f"{IN_NAMESPACE}/serviceaccounts/polydra/token", request)
        self.address, self.token = api.address, answer["status"]["token"]
        self.tls = ssl.create_default_context(cafile=f"{os.environ['CLUSTER_DIR']}/pki/ca.crt")

    def __call__(self, method, path, body=None, version="v1"):
        """ALLOWED, or why it is forbidden."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = urllib.request.Request(
            f"https://{self.address}{path.replace(RESOURCE, f'/apis/resource.k8s.io/{version}')}",
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {self.token}", "Content-Type": kind},
            method=method,
        )
        direct = urllib.request.ProxyHandler({})
        opener = urllib.request.build_opener(direct, urllib.request.HTTPSHandler(context=self.tls))
        try:
            opener.open(request).close()
            return ALLOWED
        except HTTPError as error:
            message = json.load(error)["message"]
            assert error.code == 403, message
            return message


def a_slice(node="node-1", pool=None):
    where = {"nodeName": node} if node else {"allNodes": True}
    pool = {"name": pool or node, "resourceSliceCount": 1}
    return {"metadata": {"generateName": "s-"}, "spec": {"driver": DRIVER, "pool": pool, **where}}


@pytest.fixture(scope="module")
def agent(api, registry):
    release = Release(api)
    release.install()
    pod = {"kind": "Pod", "apiVersion": "v1", "name": release.agent["metadata"]["name"]}
    agent = Caller(api, boundObjectRef=pod)
    dry_run = f"{SLICES}?dryRun=All"
    wait_for(lambda: agent("POST", dry_run, a_slice("node-2")) != ALLOWED, "the policy to load")
    yield agent
    release.close()
    for path in (CLAIMS, SLICES):
        api.delete(path)


def described(pool, **data):
    return {"driver": FAKE, "pool": pool, "device": "chip-0", "data": {"by": pool, **data}}


@pytest.fixture
def claim(api):
    """The path of a claim's status. It has a device on each of two nodes."""
    request = {"name": "chips", "exactly": {"deviceClassName": "any", "count": 2}}
    body = {"metadata": {"generateName": "c-"}, "spec": {"devices": {"requests": [request]}}}
    path = f"{CLAIMS}/{api.create(CLAIMS, body)['metadata']['name']}/status"
    results = [
        {"request": "chips", "driver": FAKE, "pool": pool, "device": "chip-0"}
        for pool in ("node-1", "node-2")
    ]
    # From Kubernetes 1.36 an agent may describe only a claim that is tied to its node.
    on_node = {"key": "metadata.name", "operator": "In", "values": ["node-1"]}
    selector = {"nodeSelectorTerms": [{"matchFields": [on_node]}]}
    allocation = {"devices": {"results": results}, "nodeSelector": selector}
    api.patch(path, {"status": {"allocation": allocation, "devices": [described("node-2")]}})
    return path


@pytest.fixture(params=["PATCH", "PUT"])
def write(request, api, claim):
    """Has a caller change fields of the claim's status, with each verb that the role grants."""

    def write(caller, version, **status):
        if request.param == "PATCH":
            return caller("PATCH", claim, {"status": status}, version)
        body = api.get(claim.replace(RESOURCE, f"/apis/resource.k8s.io/{version}"))
        body["status"].update(status)
        return caller("PUT", claim, body, version)

    return write


@pytest.fixture
def policy_alone(api, agent):
    """From Kubernetes 1.36 the server refuses some writes itself, which would hide the policy."""
    rules = [
        {
            "apiGroups": ["resource.k8s.io"],
            "resources": ["resourceclaims/binding", "resourceclaims/driver"],
            "verbs": ["patch", "update", "arbitrary-node:patch", "arbitrary-node:update"],
        }
    ]
    metadata, namespace = {"name": "policy-alone"}, IN_NAMESPACE.rpartition("/")[2]
    binding = {
        "roleRef": {"kind": "ClusterRole", **metadata},
        "subjects": [{"kind": "ServiceAccount", "name": "polydra", "namespace": namespace}],
    }
    objects = {"clusterroles": {"rules": rules}, "clusterrolebindings": binding}
    for resource, body in objects.items():
        api.create(f"{RBAC}/{resource}", {"metadata": metadata, **body})
    attributes = {
        "group": "resource.k8s.io",
        "resource": "resourceclaims",
        "subresource": "binding",
        "verb": "patch",
    }
    user = f"system:serviceaccount:{namespace}:polydra"
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: api.create(reviews, review)["status"]["allowed"])
    yield
    for resource in objects:
        api.delete(f"{RBAC}/{resource}/policy-alone")


@every_version
def test_it_manages_the_slices_of_its_own_node(api, agent, version):
    body = a_slice()
    body["metadata"]["name"] = version
    assert agent("POST", SLICES, body, version) == ALLOWED
    body["metadata"] = api.get(f"{SLICES}/{version}")["metadata"]
    body["spec"]["pool"]["generation"] = 2
    assert agent("PUT", f"{SLICES}/{version}", body, version) == ALLOWED
    assert agent("DELETE", f"{SLICES}/{version}", None, version) == ALLOWED


@every_version
def test_it_cannot_touch_other_slices(api, agent, version):
    refusal = "the agent of node-1 may write only the ResourceSlices of that node"
    for body in (a_slice("node-2"), a_slice(None, pool="node-1")):
        assert refusal in agent("POST", SLICES, body, version)
        body["metadata"] = api.create(SLICES, body)["metadata"]
        path = f"{SLICES}/{body['metadata']['name']}"
        assert refusal in agent("PUT", path, body, version)
        assert refusal in agent("DELETE", path, None, version)
    assert "only the pool" in agent("POST", SLICES, a_slice(pool="node-2"), version)
    assert "cannot deletecollection" in agent("DELETE", SLICES, None, version)


@every_version
def test_it_describes_its_own_devices_in_a_claim(api, agent, claim, write, version):
    theirs = described("node-2")
    for devices in ([described("node-1"), theirs], [theirs, described("node-1", n=2)], [theirs]):
        assert write(agent, version, devices=devices) == ALLOWED
        assert [one["data"] for one in api.get(claim)["status"]["devices"]] == [
            one["data"] for one in devices
        ]


@every_version
@pytest.mark.usefixtures("policy_alone")
def test_it_can_change_nothing_else_in_a_claim(api, agent, claim, write, version):
    def change(**status):
        return write(agent, version, **status)

    for devices in (None, [described("node-1")], [described("node-2", n=2)]):
        assert "only the devices in the pool" in change(devices=devices)
    api.patch(claim, {"status": {"devices": None}})
    assert "only the devices in the pool" in change(devices=[described("node-2")])

    refusal = "nothing in the status of a claim but its devices"
    allocation = api.get(claim)["status"]["allocation"]
    assert refusal in change(reservedFor=[CONSUMER])
    assert refusal in change(allocation=None)
    api.patch(claim, {"status": {"allocation": None}})
    assert refusal in change(allocation=allocation)

    # The API server itself drops this part of a write to the status.
    agent("PATCH", claim, {"metadata": {"finalizers": ["example.com/kept"]}}, version)
    body = api.get(claim)
    body["metadata"]["finalizers"] = ["example.com/kept"]
    body["spec"]["devices"]["requests"][0]["name"] = "changed"
    assert agent("PUT", claim, body) == ALLOWED
    assert api.get(claim)["spec"]["devices"]["requests"][0]["name"] == "chips"
    assert "finalizers" not in api.get(claim)["metadata"]


@every_version
@pytest.mark.usefixtures("policy_alone")
def test_a_token_of_no_pod_can_write_nothing(api, write, version):
    unbound = Caller(api)
    assert "names no node" in unbound("POST", SLICES, a_slice(), version)
    devices = [described("node-1"), described("node-2")]
    assert "names no node" in write(unbound, version, devices=devices)


def test_it_cannot_write_to_its_node_or_read_secrets(agent):
    assert agent("GET", "/api/v1/nodes/node-1") == ALLOWED
    for path in ("/api/v1/nodes/node-1", "/api/v1/nodes/node-1/status"):
        assert "cannot patch" in agent("PATCH", path, {"metadata": {"labels": {"a": "b"}}})
    assert "cannot list" in agent("GET", f"{IN_NAMESPACE}/secrets")


def test_those_are_all_the_versions_that_have_slices(api):
    served = (one["groupVersion"] for one in api.get("/apis/resource.k8s.io")["versions"])
    assert {v.split("/")[1] for v in served if api.find(f"/apis/{v}/resourceslices")} == set(
        every_version.args[1]
    )
