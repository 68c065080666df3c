"""The real agent and backends against a real API server, with the test playing the kubelet."""

import uuid

import pytest
from harness.api_server import OLDER_APIS, ApiServer, documented_flags, write_kubeconfig
from harness.controller import Controllers
from harness.device_manager import DeviceManager
from harness.node import Node
from harness.proxy import Proxy


def pytest_collection_modifyitems(items):
    """The longest first, so that no worker is left to finish it alone."""
    items.sort(key=lambda item: item.get_closest_marker("soak") is None)


def run_server(factory, *flags):
    server = ApiServer(factory.mktemp("api"), *flags)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def alpha_server(tmp_path_factory):
    yield from run_server(tmp_path_factory, *documented_flags())


@pytest.fixture(scope="session")
def plain_server(tmp_path_factory):
    yield from run_server(tmp_path_factory, *documented_flags("off"))


@pytest.fixture(scope="session")
def older_server(tmp_path_factory):
    gates, apis = documented_flags()
    yield from run_server(tmp_path_factory, gates, f"{OLDER_APIS},{apis}".rstrip(","))


@pytest.fixture
def server(request):
    if request.node.get_closest_marker("alpha_gates_off"):
        server = request.getfixturevalue("plain_server")
    elif request.node.get_closest_marker("older_apis"):
        server = request.getfixturevalue("older_server")
    else:
        server = request.getfixturevalue("alpha_server")
    labels = {"resource.kubernetes.io/admin-access": "true"}
    server.api.patch("/api/v1/namespaces/default", {"metadata": {"labels": labels}})
    return server


@pytest.fixture
def node(root, server):
    """With no backend yet."""
    node = Node(root, server.api, f"node-{uuid.uuid4().hex[:8]}")
    server.api.create("/api/v1/nodes", {"metadata": {"name": node.name}})
    yield node
    node.close()


@pytest.fixture
def lone_node(node):
    """Whose agents know no API server."""
    del node.config["kubernetes"]["kubeconfig"]
    return node


@pytest.fixture
def manager(lone_node):
    """The kubelet's device manager, on a node in device-plugin mode."""
    lone_node.config["mode"] = "device-plugin"
    manager = DeviceManager(lone_node.kubelet_dir)
    manager.start()
    yield manager
    manager.stop()


@pytest.fixture
def proxy(node, server):
    """From now on the node's agents reach the API server through it."""
    proxy = Proxy(server)
    cluster = {"server": proxy.url, "certificate-authority": str(server.authority.certificate)}
    path = write_kubeconfig(node.root / "proxy.conf", cluster, {"token": server.token})
    node.config["kubernetes"]["kubeconfig"] = str(path)
    yield proxy
    proxy.stop()


@pytest.fixture
def kubelet(request, node):
    """Of a running agent that has published four fake chips."""
    if "proxy" in request.fixturenames:
        request.getfixturevalue("proxy")
    node.install("fake", chips=4)
    node.start()
    node.wait_for_devices(4)
    return node.kubelet()


@pytest.fixture
def controllers(root, server):
    controllers = Controllers(root, server.api)
    yield controllers
    controllers.close()
