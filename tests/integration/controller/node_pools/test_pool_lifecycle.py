"""Which pods get pools, and when those go. tests/unit/controller has each decision."""

import time
import uuid

import pytest
from harness.api import RESOURCE
from harness.gke import TOKEN_PATH, ZONE
from harness.node_pools import (
    ANNOTATION,
    MANAGED,
    OWNER,
    Tenant,
    cluster_events,
    job_key,
    job_set_crd,
    pool_of,
    reasons,
    tpu_pod_spec,
    wait_for_pods_waiting,
    wait_for_pools,
)
from harness.proxy import Answer
from harness.waiting import wait_until_equal

METRIC = "polydra_controller_node_pool"


@pytest.mark.concurrency
def test_a_leader_gets_one_pool_which_goes_after_the_delay(start, gke, tenant):
    controller = start(NODEPOOL_DELETION_DELAY="0m1s")
    job = tenant.create_job("train")
    for index in (1, 0):
        tenant.create_pod(job, index)
    name = tenant.pool_name("train")
    tenant.wait_for_event("train-0", "Normal NodePoolCreationSucceeded", name)
    assert reasons(tenant.events("train-0"))[0] == "Normal NodePoolCreationStarted"
    assert gke.pools[name]["locations"] == [ZONE]
    wait_for_pods_waiting(controller, nodes=1)
    assert controller.metric(f"{METRIC}s", status="running") == [1]

    ended = time.monotonic()
    tenant.fail_job("train")
    wait_until_equal(
        lambda: reasons(cluster_events(tenant.api, tenant.namespace)),
        ["Normal NodePoolDeletionStarted", "Normal NodePoolDeletionSucceeded"],
    )
    assert gke.called("delete")[0].time - ended >= 1
    # The pod is still there, and must not bring the pool back.
    wait_for_pods_waiting(controller, no_live_job=1)
    assert gke.changes() == [f"create {name}", f"delete {name}"]
    assert controller.metric(f"{METRIC}_operations_total", result="succeeded") == [1, 1]
    assert gke.tokens.issued == 1
    assert "secret-" not in controller.log


def test_the_provisioners_variables_set_every_option(start, gke, tenant):
    start(
        GCP_PROJECT_ID="acme",
        GCP_CLUSTER_LOCATION="us-east5",
        GCP_CLUSTER="main",
        GCP_ZONE="us-east5-c",
        GCP_NODE_SERVICE_ACCOUNT="nodes@acme.example",
        GCP_NODE_TAGS="a,b",
        GCP_POD_TO_NODE_LABELS="team,absent",
        GCP_NODE_SECONDARY_DISK="projects/acme/global/images/cache",
        GCP_NODE_SECURE_BOOT="false",
        GCP_NODE_ADDITIONAL_NETWORKS="net1:sub1, net2:sub2",
        GCP_NODE_DISK_TYPE="hyperdisk-balanced",
        GCP_NODE_CONFIDENTIAL_STORAGE="true",
        GCP_NODE_BOOT_DISK_KMS_KEY="key",
    )
    selector = {"cloud.google.com/gke-spot": "true", "cloud.google.com/reservation-name": "r1"}
    name = tenant.submit("all", tpu_pod_spec(selector=selector), labels={"team": "x", "own": "y"})
    wait_for_pools(gke, name)
    pool = gke.pools[name]
    labels = pool["config"].pop("labels")
    assert (labels["team"], "own" in labels) == ("x", False)
    assert pool == {
        "name": name,
        "status": "RUNNING",
        "initialNodeCount": 2,
        "locations": ["us-east5-c"],
        "placementPolicy": {"type": "COMPACT", "tpuTopology": "2x2x2"},
        "management": {"autoRepair": True, "autoUpgrade": False},
        "upgradeSettings": {"maxSurge": 1},
        "maxPodsConstraint": {"maxPodsPerNode": "15"},
        "networkConfig": {
            "additionalNodeNetworkConfigs": [
                {"network": "net1", "subnetwork": "sub1"},
                {"network": "net2", "subnetwork": "sub2"},
            ]
        },
        "config": {
            "machineType": "ct5p-hightpu-4t",
            "serviceAccount": "nodes@acme.example",
            "tags": ["a", "b"],
            "secondaryBootDisks": [
                {"diskImage": "projects/acme/global/images/cache", "mode": "CONTAINER_IMAGE_CACHE"}
            ],
            "shieldedInstanceConfig": {
                "enableIntegrityMonitoring": True,
                "enableSecureBoot": False,
            },
            "diskType": "hyperdisk-balanced",
            "enableConfidentialStorage": True,
            "bootDiskKmsKey": "key",
            "oauthScopes": ["https://www.googleapis.com/auth/cloud-platform"],
            "spot": True,
            "taints": [
                {"key": "cloud.google.com/gke-spot", "value": "true", "effect": "NO_SCHEDULE"}
            ],
            "reservationAffinity": {
                "consumeReservationType": "SPECIFIC_RESERVATION",
                "key": "compute.googleapis.com/reservation-name",
                "values": ["r1"],
            },
        },
    }
    assert gke.tokens.requests == [TOKEN_PATH]
    tenant.wait_for_event("all-0", "Warning NodePoolMayNotSuit", "taint cloud.google.com/gke-spot")


def test_other_pods_get_none(start, gke, tenant, server):
    outsider = Tenant(server.api, f"outside-{uuid.uuid4().hex[:8]}")
    server.api.create("/api/v1/namespaces", {"metadata": {"name": outsider.namespace}})
    server.api.create(
        outsider.pods.replace("/pods", "/serviceaccounts"), {"metadata": {"name": "default"}}
    )
    outsider.submit("outside")
    off = {f"{ANNOTATION}disable-autoprovisioning": "true"}
    tenant.submit("by-label", labels=off)
    tenant.submit("by-annotation", annotations=off)
    tenant.submit("gated", reason="SchedulingGated")
    tenant.submit("follower", index=1)
    tenant.submit("no-chips", tpu_pod_spec(chips=None))
    tenant.submit("bad-shape", tpu_pod_spec(topology="2x2"))
    tenant.submit(
        "account", annotations={f"{ANNOTATION}node-service-account": "admin@acme.example"}
    )
    tenant.submit("network", annotations={f"{ANNOTATION}additional-node-networks": "prod:db"})
    earlier = tenant.create_job("again")
    tenant.delete_job("again")
    tenant.create_job("again")
    tenant.create_pod(earlier)
    name = tenant.submit("good")
    try:
        wait_for_pods_waiting(start(), nodes=1, refused=3, no_live_job=1, namespace=1)
    finally:
        outsider.close()
    assert gke.changes() == [f"create {name}"]
    tenant.wait_for_event("bad-shape-0", "Warning NodePoolCreationFailed", "like 2x2x4")
    tenant.wait_for_event("account-0", "node_pools.allowed_service_accounts")
    tenant.wait_for_event("network-0", "node_pools.allowed_networks")
    assert tenant.events("no-chips-0") == outsider.events("outside-0") == []


def test_a_claim_of_a_renamed_class_counts_once_its_template_is_there(start, gke, tenant):
    selector = {"cel": {"expression": "device.driver == 'tpu.google.com'"}}
    device_class = {"metadata": {"name": tenant.namespace}, "spec": {"selectors": [selector]}}
    tenant.api.create(f"{RESOURCE}/deviceclasses", device_class)
    try:
        start()
        claims = [{"name": "tpu", "resourceClaimTemplateName": "chips"}]
        name = tenant.submit(
            "dra", tpu_pod_spec("tpu-v6e-slice", "2x4", None, resourceClaims=claims)
        )
        tenant.wait_for_event("dra-0", 'ResourceClaimTemplate "chips" was not found')
        exactly = {"deviceClassName": tenant.namespace, "allocationMode": "All"}
        spec = {"spec": {"devices": {"requests": [{"name": "all", "exactly": exactly}]}}}
        templates = f"{RESOURCE}/namespaces/{tenant.namespace}/resourceclaimtemplates"
        tenant.api.create(templates, {"metadata": {"name": "chips"}, "spec": spec})
        wait_for_pools(gke, name)
    finally:
        tenant.api.delete(f"{RESOURCE}/deviceclasses/{tenant.namespace}")
    config = gke.pools[name]["config"]
    assert (config["machineType"], gke.pools[name]["initialNodeCount"]) == ("ct6e-standard-4t", 2)
    assert config["labels"]["cloud.google.com/gke-tpu-dra-driver"] == "true"


def test_a_job_sets_pools_last_through_restarts_and_until_it_ends(start, gke, tenant):
    with job_set_crd(tenant.api):
        job_set = tenant.create_job_set("train", w=3)
        names = [tenant.pool_name(f"train-w-{index}", "train") for index in range(3)]
        # The provisioner made the third before it had hashes.
        gke.add(pool_of(tenant.namespace, "train-w-2", names[2], job_set="train"))

        def submit(job):
            labels = {"jobset.sigs.k8s.io/job-key": job_key(tenant.namespace, job)}
            tenant.create_pod(tenant.create_job(job, job_set=job_set), labels=labels)

        for index in range(3):
            submit(f"train-w-{index}")
        controller = start()
        wait_for_pods_waiting(controller, nodes=3)
        assert gke.pools[names[0]]["config"]["labels"][f"{OWNER}jobset-name"] == "train"
        tenant.fail_job("train-w-0")
        wait_for_pods_waiting(controller, nodes=2, no_live_job=1)
        tenant.delete_job("train-w-0")
        submit("train-w-0")
        wait_for_pods_waiting(controller, nodes=3)
        assert sorted(gke.changes()) == sorted(f"create {name}" for name in names[:2])

        ended = {"conditions": [{"type": "Completed", "status": "True"}]}
        tenant.api.patch(f"{tenant.job_sets}/train", {"status": ended})
        wait_for_pools(gke)

        early = {**MANAGED, "provisioner-nodepool-id": "gone"}
        gke.add({"name": "early", "config": {"labels": early}}, "ERROR")
        controller.stop()
        start("--node-pools-namespaces=default")
        wait_for_pools(gke)


def test_a_job_that_comes_back_keeps_its_pool_unless_it_has_changed(start, gke, tenant):
    controller = start(NODEPOOL_DELETION_DELAY="1h")
    name = tenant.submit("train")
    wait_for_pods_waiting(controller, nodes=1)
    tenant.delete_job("train")
    wait_for_pods_waiting(controller, nodes=0)
    tenant.submit("train")
    wait_for_pods_waiting(controller, nodes=1)
    assert gke.changes() == [f"create {name}"]
    first = gke.pools[name]
    tenant.delete_job("train")
    tenant.submit("train", tpu_pod_spec(topology="2x2x4"))
    wait_until_equal(gke.changes, [f"create {name}", f"delete {name}", f"create {name}"])
    wait_for_pools(gke, name)
    assert gke.pools[name] != first
    tenant.wait_for_event("train-0", "NodePoolDeletionStarted", "asks for other nodes")


def test_only_its_own_pools_are_touched(start, gke, tenant):
    unlabelled = pool_of(tenant.namespace, "a", tenant.pool_name("a"))
    del unlabelled["config"]["labels"]["google.com/nodepool-manager"]
    others = [
        unlabelled,
        pool_of("elsewhere", "b", tenant.pool_name("b")),
        pool_of(tenant.namespace, "a", tenant.pool_name("c")),
        {
            **unlabelled,
            "name": "unlabelled-and-gone",
            "config": {"labels": {f"{OWNER}jobset-name": "x"}},
        },
        {"name": "no-owner", "config": {"labels": MANAGED}},
        {"name": "bare"},
    ]
    for pool in others:
        gke.add(pool, "ERROR")
    gke.add(pool_of(tenant.namespace, "gone"), "ERROR")
    node = {"name": tenant.namespace + "-node", "labels": {"cloud.google.com/gke-nodepool": "gone"}}
    tenant.api.create("/api/v1/nodes", {"metadata": node})
    for job in "abc":
        tenant.submit(job)
    try:
        controller = start()
        wait_until_equal(lambda: len(cluster_events(tenant.api, node["name"])), 2)
    finally:
        tenant.api.delete(f"/api/v1/nodes/{node['name']}")
    wait_for_pods_waiting(controller, name_taken=3)
    tenant.wait_for_event("b-0", "Warning", "is taken by a pool that is not this job's")
    assert gke.changes() == ["delete gone"]


def test_a_missing_crd_or_a_failed_or_stale_lookup_deletes_nothing(start, gke, tenant, relay):
    proxy, through_proxy = relay
    refusal = {"kind": "Status", "message": "simulated"}
    answers = {
        "/apis/jobset.x-k8s.io": Answer(404, "404 page not found"),
        "/jobs/broken": Answer(500, refusal),
        "/jobs/forbidden": Answer(403, refusal),
        "/jobs/unrouted": Answer(404, "no such route"),
        # The cache has not heard of this one yet.
        "/jobs/back": Answer(200, {"metadata": {"name": "back", "uid": "new"}}),
    }
    proxy.rule = lambda seen: next((a for p, a in dict(answers).items() if p in seen.path), None)
    gke.add(pool_of(tenant.namespace, "set", job_set="set"))
    for job in ("back", "broken", "forbidden", "unrouted"):
        gke.add(pool_of(tenant.namespace, job))
    controller = start(through_proxy)
    for pool in ("set", "broken", "forbidden", "unrouted"):
        controller.wait_for_log(f"will not delete the pool {pool} ", count=2)
    assert any("/jobs/back" in seen.path for seen in proxy.seen)
    assert gke.changes() == []
    del answers["/jobs/broken"]
    wait_until_equal(gke.changes, ["delete broken"])


def test_the_cap_counts_pools_in_flight_also_after_a_kill(start, gke, tenant):
    gke.slow = gke.unlisted = True
    gke.add(pool_of("elsewhere", "theirs"))
    gke.add({"name": "default-pool"})
    names = [tenant.submit(job) for job in "abc"]
    first = start("--node-pools-max-pools=3")
    wait_for_pods_waiting(first, operation=2, max_pools=1)
    wait_until_equal(lambda: len(gke.running()), 2)
    tenant.wait_for_event("c-0", "Warning", "node_pools.max_pools is 3")
    first.kill()
    wait_for_pods_waiting(start("--node-pools-max-pools=3"), operation=2, max_pools=1)
    gke.finish()
    gke.slow = False
    tenant.wait_for_event("a-0", "NodePoolCreationSucceeded")
    assert gke.changes() == [f"create {name}" for name in names[:2]]
    tenant.delete_job("a")
    wait_for_pools(gke, "theirs", "default-pool", *names[1:])


def test_a_pool_stays_while_another_jobs_pod_uses_its_chips(start, gke, tenant):
    node = f"{tenant.namespace}-node"
    labels = {"cloud.google.com/gke-nodepool": "ended"}
    tenant.api.create("/api/v1/nodes", {"metadata": {"name": node, "labels": labels}})
    for name, chips in (("guest", 4), ("agent", None)):
        spec = tpu_pod_spec(chips=chips, nodeName=node)
        tenant.api.create(tenant.pods, {"metadata": {"name": name}, "spec": spec})
    gke.add(pool_of(tenant.namespace, "ended"))
    try:
        start().wait_for_log("NodePoolInUse: .* the pod .*/guest runs on it")
        assert gke.changes() == []
        tenant.api.patch(f"{tenant.pods}/guest/status", {"status": {"phase": "Succeeded"}})
        wait_for_pools(gke)
    finally:
        tenant.api.delete(f"/api/v1/nodes/{node}")
        tenant.api.delete(f"{tenant.pods}?gracePeriodSeconds=0")
