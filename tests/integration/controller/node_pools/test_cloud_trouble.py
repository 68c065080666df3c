"""A GKE that is slow, busy, failing or not to be trusted."""

import time

import pytest
from harness.gke import Gke, Reply, error
from harness.node_pools import (
    cluster_events,
    pool_of,
    reasons,
    start_node_pools,
    wait_for_pods_waiting,
    wait_for_pools,
)
from harness.waiting import wait_for, wait_until_equal

METRIC = "polydra_controller_node_pool"


@pytest.mark.concurrency
def test_slow_operations_block_nothing_and_survive_kills(start, gke, tenant):
    gke.slow = True
    first = start(CONCURRENCY="1")
    name = tenant.submit("a")
    wait_for(gke.running)
    other = tenant.submit("b")
    gke.add(pool_of(tenant.namespace, "gone"))
    # Its job ends while the pool is still being made, and while no controller runs.
    wait_for_pods_waiting(first, operation=2)
    first.kill()
    tenant.delete_job("a")
    second = start(CONCURRENCY="1")
    wait_until_equal(gke.changes, [f"create {name}", "delete gone"])
    gke.finish()
    wait_until_equal(lambda: sorted(gke.changes()[2:]), [f"create {other}", f"delete {name}"])
    second.kill()
    # It comes back while its pool is stopping.
    tenant.submit("a")
    wait_for_pods_waiting(start(), operation=2)
    gke.slow = False
    wait_for_pools(gke, name, other)
    assert gke.changes()[4:] == [f"create {name}"]


def test_a_stopping_pool_and_other_operations_are_waited_for(start, gke, tenant):
    gke.slow = gke.exclusive = True
    stopping = tenant.submit("a")
    gke.add(pool_of(tenant.namespace, "a", stopping), "STOPPING")
    names = [tenant.submit(job) for job in "bc"]
    start()
    wait_for(lambda: len(gke.called("create", 400)) >= 2)
    assert stopping not in " ".join(gke.changes())
    del gke.pools[stopping]
    gke.slow = False
    wait_for_pools(gke, stopping, *names)
    assert not any("Warning" in event for job in "abc" for event in tenant.events(f"{job}-0"))


def test_done_with_an_error_is_a_failure_and_is_retried_ever_later(start, gke, tenant):
    gke.slow = True
    controller = start()
    name = tenant.submit("train")
    wait_for(gke.running)
    gke.troubles["create"].append(error(403, "PERMISSION_DENIED", "Insufficient quota"))
    failed = time.monotonic()
    gke.finish("GCE_STOCKOUT")
    gke.slow = False
    tenant.wait_for_event("train-0", "NodePoolCreationSucceeded")
    assert gke.changes() == [f"{verb} {name}" for verb in ("create", "delete", "create", "create")]
    assert gke.called("delete")[0].time - failed >= 0.75
    assert gke.called("create")[2].time - gke.called("create")[1].time >= 1.5
    tenant.wait_for_event("train-0", "Warning NodePoolCreationFailed", "GCE_STOCKOUT")
    tenant.wait_for_event("train-0", "Warning NodePoolCreationFailed", "403: Insufficient quota")
    failures = controller.metric(f"{METRIC}_operations_total", operation="create", result="failed")
    assert failures == [2]


def test_a_pool_found_in_error_is_recreated_only_for_a_pod_that_waits(start, gke, tenant):
    name = tenant.submit("waits")
    tenant.create_job("runs")
    gke.add(pool_of(tenant.namespace, "waits", name, conditions=[{"message": "no room"}]), "ERROR")
    gke.add(pool_of(tenant.namespace, "runs"), "ERROR")
    start()
    tenant.wait_for_event("waits-0", "NodePoolCreationSucceeded")
    tenant.wait_for_event("waits-0", "Warning", "no room")
    assert gke.changes() == [f"delete {name}", f"create {name}"]


def test_a_failed_deletion_is_retried_and_a_missing_pool_is_no_failure(start, gke, tenant):
    gke.slow = True
    gke.add(pool_of(tenant.namespace, "gone"))
    gke.troubles["delete"].append(error(404, "NOT_FOUND"))
    start()
    wait_for(gke.running)
    gke.finish("stuck")
    gke.slow = False
    stages = ["Normal NodePoolNotFound", "Normal NodePoolDeletionStarted"]
    stages += ["Warning NodePoolDeletionFailed", "Normal NodePoolDeletionSucceeded"]
    wait_until_equal(lambda: reasons(cluster_events(tenant.api, tenant.namespace)), stages)
    assert not gke.pools


def test_throttling_errors_and_failed_polls_end_in_one_pool(start, gke, tenant):
    gke.troubles["list"] = [error(503, "UNAVAILABLE"), Reply(200, "<html>")]
    gke.troubles["create"] = [
        error(429, "RESOURCE_EXHAUSTED", headers={"Retry-After": "1"}),
        error(409, "ALREADY_EXISTS"),
        error(500, "INTERNAL", after_effect=True),
    ]
    gke.troubles["poll"] = [
        error(503, "UNAVAILABLE"),
        Reply(0, ""),
        Reply(0, ""),
        Reply(404, "proxy"),
    ]
    name = tenant.submit("train")
    controller = start()
    tenant.wait_for_event("train-0", "NodePoolCreationSucceeded")
    assert gke.changes() == [f"create {name}"] * 3
    throttled = gke.called("create", 429)[0]
    assert gke.calls[gke.calls.index(throttled) + 1].time - throttled.time >= 1
    assert controller.metric(f"{METRIC}_cloud_requests_total", code="429") == [1]
    assert "cannot poll an operation" in controller.log


@pytest.mark.parametrize("lost", [True, False], ids=["lost", "endless"])
def test_an_operation_without_an_end_leaves_the_pools_status_to_tell(start, gke, tenant, lost):
    gke.slow = True
    controller = start("--node-pools-operation-timeout-seconds=1")
    if lost:
        gke.outages["poll"] = error(404, "NOT_FOUND")
    name = tenant.submit("train")
    controller.wait_for_log("no longer knows" if lost else "CreationFailed.* not done after 1 s")
    gke.finish()
    wait_until_equal(lambda: controller.metric(f"{METRIC}s", status="running"), [1])
    assert gke.changes() == [f"create {name}"]


def test_nothing_changes_without_a_fresh_list(start, gke, tenant):
    controller = start()
    name = tenant.submit("train")
    wait_for_pods_waiting(controller, nodes=1)
    gke.outages["list"] = error(403, "PERMISSION_DENIED", "Required container.clusters.get")
    tenant.delete_job("train")
    other = tenant.submit("other")
    wait_for_pods_waiting(controller, cloud=1)
    assert controller.metric(f"{METRIC}_cloud_up") == [0]
    assert "Required container.clusters.get" in controller.log
    # Meanwhile, someone takes the pool over.
    del gke.pools[name]["config"]["labels"]["google.com/nodepool-manager"]
    gke.outages.clear()
    wait_for_pools(gke, name, other)
    assert not gke.called("delete")


def test_tokens_are_awaited_and_renewed_when_refused_and_before_they_expire(start, gke, tenant):
    gke.tokens.status = 503
    controller = start()
    controller.wait_for_log("node_pools.project is not set, and the metadata server gives no")
    gke.tokens.status = None
    tenant.submit("a")
    wait_for_pods_waiting(controller, nodes=1)
    gke.tokens.lifetime = 2
    gke.tokens.expiries.clear()
    gke.slow = True
    tenant.submit("b")
    wait_for(lambda: gke.tokens.issued >= 3)
    assert len([call for call in gke.calls if call.status == 401]) == 1
    assert len(gke.called("create")) == 2


def test_an_endpoints_certificate_is_checked(controllers, tenant, server):
    with Gke(server.serving) as gke:
        distrustful = start_node_pools(controllers, gke)
        distrustful.wait_for_log("cannot list the pools: .*certificate")
        distrustful.stop()
        assert not gke.calls
        authority = f"--node-pools-ca-file={server.authority.certificate}"
        start_node_pools(controllers, gke, authority)
        wait_for_pools(gke, tenant.submit("train"))


def test_a_dry_run_tells_of_pools_and_contacts_no_cloud(start, gke, tenant):
    controller = start(PROVIDER="mock")
    name = tenant.submit("train")
    tenant.wait_for_event("train-0", "NodePoolCreationSucceeded: Dry run")
    assert '"machineType":"ct5p-hightpu-4t"' in controller.log
    tenant.delete_job("train")
    controller.wait_for_log(f"would delete {name}")
    assert gke.calls == gke.tokens.requests == []


@pytest.mark.parametrize("kills", [False, True], ids=["seen", "found"])
def test_a_pool_that_came_up_short_is_recreated(start, gke, tenant, kills):
    gke.slow = True
    controller = start()
    name = tenant.submit("train")
    wait_for(gke.running)
    if kills:
        controller.kill()
    gke.finish("1 of 2 nodes", leaving="RUNNING_WITH_ERROR")
    gke.slow = False
    if kills:
        gke.pools[name]["conditions"] = [{"code": "GCE_STOCKOUT"}]
        start()
    tenant.wait_for_event("train-0", "NodePoolCreationSucceeded")
    assert gke.changes() == [f"{verb} {name}" for verb in ("create", "delete", "create")]
