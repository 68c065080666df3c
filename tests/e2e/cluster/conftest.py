"""The real kubelet, scheduler and containerd. tests/run starts these inside a fresh cluster."""

import os
from pathlib import Path

import pytest
from harness.api import Api
from harness.cluster import ClusterNode
from harness.controller import Controllers
from harness.wiring import JOBS, TEMPLATES, Webhook


@pytest.fixture(scope="session")
def api():
    if "CLUSTER_DIR" not in os.environ or os.uname().nodename != "node-1":
        reason = "needs root, and tests/testbed/cluster around it"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    api = Api(Path(os.environ["KUBECONFIG"]))
    labels = {"resource.kubernetes.io/admin-access": "true"}
    api.patch("/api/v1/namespaces/default", {"metadata": {"labels": labels}})
    return api


@pytest.fixture
def node(root, api):
    node = ClusterNode(root, api)
    yield node
    node.close()


@pytest.fixture
def fake(node):
    """The node, serving four fake chips."""
    node.install("fake", chips=4)
    node.serve()
    return node


@pytest.fixture
def controllers(root, api):
    controllers = Controllers(root, api)
    yield controllers
    controllers.close()


@pytest.fixture
def webhook(node, controllers):
    """The rank-injection webhook, for the namespace default."""
    webhook = Webhook(controllers, "default")
    webhook.start()
    yield webhook
    for path in (JOBS, "/apis/apps/v1/namespaces/default/statefulsets", TEMPLATES):
        node.api.delete(f"{path}?propagationPolicy=Background")
    webhook.close()
