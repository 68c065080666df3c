"""A pod that holds devices, for tests that play the scheduler and the kubelet."""

import contextlib

from .api import CLAIMS, ApiError
from .kubelet import Claim
from .node import Node
from .waiting import wait_for

PODS = "/api/v1/namespaces/default/pods"


def reserve(node: Node, claim: Claim, address: str = "") -> str:
    """Creates a pod on the node, reserves the claim for it too, and returns the pod's name."""
    # No controller runs to make the account, without which the server refuses pods.
    with contextlib.suppress(ApiError):
        node.api.create(
            "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}}
        )
    spec = {"nodeName": node.name, "containers": [{"name": "main", "image": "none"}]}
    pod = node.api.create(PODS, {"metadata": {"generateName": "train-"}, "spec": spec})["metadata"]
    if address:
        status = {"podIP": address, "podIPs": [{"ip": address}]}
        node.api.patch(f"{PODS}/{pod['name']}/status", {"status": status})
    users = node.api.get(f"{CLAIMS}/{claim.name}")["status"].get("reservedFor", [])
    users.append({"resource": "pods", "name": pod["name"], "uid": pod["uid"]})
    node.api.patch(f"{CLAIMS}/{claim.name}/status", {"status": {"reservedFor": users}})
    return str(pod["name"])


def hold(node: Node, driver: str, *devices: str, address: str = "") -> str:
    """Prepares the devices, once they are published, for a new pod, and returns its name."""
    wait_for(lambda: set(devices) <= set(node.devices(driver)), f"{devices} to be published")
    claim = node.claim(*devices, driver=driver)
    pod = reserve(node, claim, address)
    node.kubelet(driver).prepare(claim)
    return pod
