"""The loopback GKE really does refuse what Google's discovery document does not allow."""

import http.client
import json

import pytest
from harness.discovery import Violation, gke_api
from harness.gke import PARENT, Gke

POOLS = f"/v1beta1/{PARENT}/nodePools"


def body(**pool):
    return json.dumps({"nodePool": {"name": "a", **pool}}).encode()


@pytest.mark.parametrize(
    ("verb", "path", "content", "message"),
    [
        ("POST", POOLS.replace("nodePools", "pools"), body(), "no method"),
        ("PATCH", POOLS, body(), "no method"),
        ("GET", POOLS + "?pageSize=1", b"", "parameter pageSize"),
        ("DELETE", POOLS + "/a", b"{}", "takes no body"),
        ("POST", POOLS, b"", "not JSON"),
        ("POST", POOLS, b"{}", "nodePool is required"),
        ("POST", POOLS, body(config={"machine": "x"}), "config.machine is an unknown field"),
        ("POST", POOLS, body(initialNodeCount="2"), "not of type integer"),
        ("POST", POOLS, body(initialNodeCount=True), "not of type integer"),
        ("POST", POOLS, body(initialNodeCount=2**31), "no int32"),
        ("POST", POOLS, body(maxPodsConstraint={"maxPodsPerNode": 15}), "not of type string"),
        ("POST", POOLS, body(config={"labels": {"a": 1}}), "labels.a is not of type string"),
        ("POST", POOLS, body(config={"taints": [{"effect": "NoSchedule"}]}), "not in the enum"),
        ("POST", POOLS, body(status="RUNNING"), "status is output only"),
        ("POST", POOLS, b'{"nodePool": {}, "zone": "a"}', "zone is deprecated"),
    ],
)
def test_a_wrong_request_is_named(verb, path, content, message):
    with pytest.raises(Violation, match=message):
        gke_api().check_request(verb, path, content)


def test_a_wrong_request_is_refused_and_fails_the_test_that_made_it():
    def post(content):
        connection = http.client.HTTPConnection(gke.url.removeprefix("http://"))
        connection.request("POST", POOLS, content, {"Content-Type": "application/json"})
        return connection.getresponse().status

    statuses = []
    with pytest.raises(AssertionError), Gke() as gke:
        statuses += [post(body()), post(body(nodeCount=2))]
    assert statuses == [401, 400]
    assert gke.violations == ["body.nodePool.nodeCount is an unknown field"]
