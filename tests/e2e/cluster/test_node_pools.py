"""The real scheduler and Job controller lead to pools on a loopback GKE, and to their deletion."""

import pytest
import yaml
from harness.api import RESOURCE
from harness.build import SOURCE
from harness.cluster import drop_ungrantable_capability
from harness.gke import Gke, error
from harness.node_pools import Tenant, start_node_pools, wait_for_pods_waiting
from harness.waiting import wait_for, wait_until_equal

EXAMPLES = SOURCE / "packaging/examples/node-pools"
NODE = "/api/v1/nodes/node-1"


@pytest.fixture
def gke():
    with Gke() as gke:
        yield gke


@pytest.fixture
def tenant(api, controllers):
    tenant = Tenant(api, controllers.namespace)
    yield tenant
    tenant.close()


def submit_example(tenant, name):
    """Returns its Job."""
    *templates, job = yaml.safe_load_all((EXAMPLES / name).read_text())
    for template in templates:
        tenant.api.create(
            f"{RESOURCE}/namespaces/{tenant.namespace}/resourceclaimtemplates", template
        )
    job["spec"]["template"]["spec"]["containers"][0] |= {
        "image": "localhost/busybox:test",
        "command": ["true"],
    }
    drop_ungrantable_capability(job["spec"]["template"]["spec"]["containers"][0])
    return tenant.api.create(tenant.jobs, job)


def test_an_unschedulable_job_gets_one_pool_which_goes_when_it_completes(
    api, gke, controllers, tenant
):
    gke.slow = True
    gke.troubles["create"] = [error(429, "RESOURCE_EXHAUSTED"), error(503, "UNAVAILABLE")]
    controller = start_node_pools(controllers, gke)
    job = submit_example(tenant, "job.yaml")
    name = tenant.pool_name("two-hosts")
    wait_for(gke.running)
    controller.kill()
    controller = start_node_pools(controllers, gke)
    gke.slow = False
    wait_for_pods_waiting(controller, nodes=1)
    assert [call.pool for call in gke.called("create", 200)] == [name]
    assert gke.pools[name]["initialNodeCount"] == 2

    # The cluster's one node stands in for the pool's, with the labels that GKE would give them.
    selector = job["spec"]["template"]["spec"]["nodeSelector"]
    labels = {k: v for k, v in selector.items() if k.startswith("cloud.google.com/")}
    labels |= gke.pools[name]["config"]["labels"]
    chips = {"google.com/tpu": "8"}
    api.patch(f"{NODE}/status", {"status": {"capacity": chips, "allocatable": chips}})
    try:
        # The kubelet admits by its own copy of the Node, which must have the chips first.
        api.patch(NODE, {"metadata": {"labels": labels}})
        wait_until_equal(lambda: gke.pools, {}, timeout=90)
    finally:
        api.patch(NODE, {"metadata": {"labels": dict.fromkeys(labels)}})
        none = dict.fromkeys(chips)
        api.patch(f"{NODE}/status", {"status": {"capacity": none, "allocatable": none}})
    assert api.get(f"{tenant.jobs}/two-hosts")["status"]["succeeded"] == 2
    assert [call.pool for call in gke.called("delete")] == [name]


def test_a_claim_gets_a_pool_which_goes_with_its_job_though_no_node_joined(
    node, gke, controllers, tenant
):
    node.add_class("tpu.google.com", 'device.driver == "tpu.google.com"')
    controller = start_node_pools(controllers, gke)
    submit_example(tenant, "job-with-claim.yaml")
    wait_for_pods_waiting(controller, nodes=1)
    name = tenant.pool_name("four-hosts")
    pool = gke.pools[name]
    assert (pool["config"]["machineType"], pool["initialNodeCount"]) == ("ct6e-standard-4t", 4)
    tenant.delete_job("four-hosts")
    wait_until_equal(lambda: gke.pools, {})
    assert gke.changes() == [f"create {name}", f"delete {name}"]
