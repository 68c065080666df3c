"""The image and the chart on the real cluster. `run` builds the one and starts the other."""

import os

import pytest
from e2e.cluster.conftest import api  # noqa: F401 (a fixture)
from harness.build import SOURCE
from harness.chart import run
from harness.cluster import PODS, ClusterNode
from harness.registry import serving_registry
from harness.release import STATE, Release, kubelet_dir
from harness.waiting import wait_for


@pytest.fixture(scope="session")
def registry(request, tmp_path_factory):
    """On the cluster's own loopback, holding the image."""
    request.getfixturevalue("api")
    address = os.environ["REGISTRY"]
    with serving_registry(address, tmp_path_factory.mktemp("registry")):
        run("make", "-C", SOURCE, "image-push")
        yield address


@pytest.fixture
def release(request, registry):
    release = Release(request.getfixturevalue("api"))
    yield release
    release.close()


@pytest.fixture
def node(root, release):
    """For pods and claims. Its agent is the release's, which outlasts the pods."""
    node = ClusterNode(root, release.api)
    node.state_dir, node.kubelet_dir = STATE, kubelet_dir()
    yield node
    print(release.describe())
    print(
        run("kubectl", "get", "events", "--field-selector=type=Warning,reason!=MissingClusterDNS")
    )
    node.api.delete(PODS)
    try:
        wait_for(lambda: not node.api.get(PODS)["items"], "the pods to go", timeout=60)
    finally:
        release.uninstall()
        node.close()
