"""A loopback GKE, a namespace that may have pools, and controllers for both."""

import functools

import pytest
from harness.api_server import write_kubeconfig
from harness.gke import Gke
from harness.node_pools import (
    Tenant,
    start_node_pools,
)
from harness.proxy import Proxy


@pytest.fixture
def gke():
    with Gke() as gke:
        yield gke


@pytest.fixture
def tenant(controllers):
    tenant = Tenant(controllers.api, controllers.namespace)
    yield tenant
    tenant.close()


@pytest.fixture
def start(gke, controllers):
    return functools.partial(start_node_pools, controllers, gke)


@pytest.fixture
def relay(root, server):
    """A proxy for the API server, with the flag that has a controller use it."""
    proxy = Proxy(server)
    cluster = {"server": proxy.url, "certificate-authority": str(server.authority.certificate)}
    path = write_kubeconfig(root / "proxy.conf", cluster, {"token": server.token})
    yield proxy, f"--kubeconfig={path}"
    proxy.stop()
