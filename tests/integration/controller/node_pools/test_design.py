"""The pools that `explain` prints, by GKE's schema. tests/unit/controller has more kinds of pod."""

import json

import pytest
from harness.build import SOURCE
from harness.controller import run_controller_command
from harness.discovery import gke_api
from harness.gke import PARENT
from harness.node_pools import (
    ANNOTATION,
    INDEX,
    MANAGED,
    OWNER,
    job_key,
    tpu_pod_spec,
)

JOB_SET = "jobset.sigs.k8s.io/"


def pod(*spec, job="train-workers-0", job_set="train", labels=None, annotations=None, **more):
    metadata = {
        "name": "leader",
        "namespace": "team",
        "labels": {**({f"{JOB_SET}jobset-name": job_set} if job_set else {}), **(labels or {})},
        "annotations": {INDEX: "0", **(annotations or {})},
        "ownerReferences": [{"kind": "Job", "name": job, "controller": True}] if job else [],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": tpu_pod_spec(*spec, **more),
    }


def document(kind, name, **spec):
    return {"kind": kind, "metadata": {"name": name}, "spec": spec}


@pytest.fixture
def run(root):
    def run(*items):
        """Text is a flag for node_pools, and anything else a document."""
        documents = [json.dumps(item) for item in items if not isinstance(item, str)]
        (root / "pod.yaml").write_text("\n---\n".join(documents))
        flags = [f"--node-pools-{item}" for item in items if isinstance(item, str)]
        return run_controller_command("explain", *flags, root / "pod.yaml")

    return run


@pytest.fixture
def explain(run):
    def explain(*items):
        done = run(*items)
        assert done.returncode == 0, done.stderr
        answer = json.loads(done.stdout)
        if pool := answer["nodePool"]:
            body = json.dumps({"nodePool": pool}).encode()
            gke_api().check_request("POST", f"/v1beta1/{PARENT}/nodePools", body)
        return pool, "\n".join(answer["notes"])

    return explain


def machines(pool):
    return pool["config"]["machineType"], pool["initialNodeCount"]


@pytest.mark.parametrize(
    ("accelerator", "topology", "chips", "machine", "nodes"),
    [
        ("tpu-v5p-slice", "8x16x16", "4", "ct5p-hightpu-4t", 512),
        ("tpu-v6e-slice", "2x4", 8, "ct6e-standard-8t", 1),
        ("tpu7x", "4x4x244", 4, "tpu7x-standard-4t", 976),
    ],
)
def test_machines_and_placement(explain, accelerator, topology, chips, machine, nodes):
    pool, _ = explain(pod(accelerator, topology, chips))
    assert machines(pool) == (machine, nodes)
    placement = {"type": "COMPACT", "tpuTopology": topology}
    if accelerator == "tpu7x":
        placement = {"policyName": f"tpu-provisioner-{topology}"}
    assert pool["placementPolicy"] == (placement if nodes > 1 else {})


def test_names_labels_and_hashes_are_the_provisioners(explain):
    """The two hashes are what its own function gives, run on Google's Go types."""
    pool, _ = explain(pod())
    assert pool["name"] == "train-" + job_key("team", "train-workers-0")[:5]
    assert pool["config"]["labels"] == {
        **MANAGED,
        f"{OWNER}parent-kind": "job",
        f"{OWNER}parent-name": "train-workers-0",
        f"{OWNER}parent-namespace": "team",
        f"{OWNER}jobset-name": "train",
        f"{OWNER}jobset-namespace": "team",
        f"{OWNER}nodepool-hash": "79f7697bd",
    }
    selector = {
        "abc": "xyz",
        "kubernetes.io/os": "linux",
        "cloud.google.com/gke-tpu-ici-resiliency": "false",
        "cloud.google.com/gke-spot": "true",
        "cloud.google.com/reservation-name": "r1",
        "cloud.google.com/reservation-project": "other",
    }
    rich = pod(
        selector=selector,
        labels={"Zed": "1"},
        annotations={f"{ANNOTATION}copy-labels": "none, Zed"},
    )
    other, _ = explain(rich, "node-labels=extra=1", "tags=a")
    assert dict(other["config"]["labels"].items() - pool["config"]["labels"].items()) == {
        "Zed": "1",
        "abc": "xyz",
        "extra": "1",
        "cloud.google.com/gke-tpu-ici-resiliency": "false",
        f"{OWNER}nodepool-hash": "786675fcdd",
    }
    assert other["config"]["reservationAffinity"]["values"] == ["projects/other/reservations/r1"]
    forced, notes = explain(rich, "force-on-demand=true")
    assert not forced["config"].keys() & {"spot", "taints", "reservationAffinity"}
    assert "would be refused: node_pools.force_on_demand drops" in notes


@pytest.mark.parametrize(
    ("leader", "name"),
    [
        (pod(job_set="a" * 50, labels={f"{JOB_SET}job-key": "759730a97e"}), "a" * 34 + "-75973"),
        (pod(job="plain", job_set=None), "plain-" + job_key("team", "plain")[:5]),
        (pod(job="7b.v2", job_set=None), "tpu-7b-v2-" + job_key("team", "7b.v2")[:5]),
    ],
)
def test_names(explain, leader, name):
    assert explain(leader)[0]["name"] == name


def test_a_hand_written_pods_job_is_inferred_as_for_rank_injection(explain):
    claims = [{"name": "tpu", "resourceClaimTemplateName": "c"}]
    leader = pod("tpu-v6e-slice", "2x4", None, resourceClaims=claims)
    request = {"name": "r", "deviceClassName": "tpu.google.com", "allocationMode": "All"}
    template = document("ResourceClaimTemplate", "c", spec={"devices": {"requests": [request]}})
    leader["metadata"].update(name="train-w-1-0", labels={}, ownerReferences=[])
    group = {"name": "w", "replicas": 2, "template": {"spec": {"parallelism": 2}}}
    pool, _ = explain(leader, template, document("JobSet", "train", replicatedJobs=[group]))
    assert pool["name"] == "train-" + job_key("team", "train-w-1")[:5]
    assert pool["config"]["labels"][f"{OWNER}jobset-name"] == "train"
    assert machines(pool) == ("ct6e-standard-4t", 2)

    leader["metadata"]["name"] = "plain-0-abcde"
    assert explain(leader, template)[0]["name"] == "plain-" + job_key("team", "plain")[:5]

    pool, notes = explain(pod(job=None, labels={f"{JOB_SET}job-key": "759730a97e"}))
    assert pool["name"] == "train-75973"
    assert "the pod names no Job" in notes


ACCOUNT = pod(annotations={f"{ANNOTATION}node-service-account": "admin@acme.example"})


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([pod("tpu-v9")], "not one of tpu-v3-device"),
        ([pod(), "node-labels=a"], "KEY=VALUE"),
        ([pod(), "additional-networks=a:"], "NETWORK:SUBNET"),
        ([pod(), "namespaces=*"], "a list of namespaces"),
        ([pod(), "deletion-delay-seconds=5ms"], "a whole number"),
        ([pod(), "provider=aws"], '"gke" or "dry-run"'),
    ],
)
def test_a_wrong_pod_or_setting_is_an_error(run, items, message):
    done = run(*items)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize(
    "url",
    [
        "http://gke.invalid",
        "http://127.0.0.1.invalid",
        "http://127.0.0.1@gke.invalid",
        "gke.invalid",
    ],
)
def test_an_endpoint_that_would_show_the_token_is_refused(run, url):
    """`explain` reads the settings, and contacts nothing."""
    assert "node_pools.endpoint must be an https:// URL" in run(pod(), f"endpoint={url}").stderr


def test_the_job_does_not_start_without_namespaces():
    done = run_controller_command(
        "run", "--node-pools-enabled=true", "--node-pools-provider=dry-run"
    )
    assert done.returncode == 1
    assert "node_pools.namespaces is empty" in done.stderr


def test_what_the_settings_do_not_allow_is_noted(explain):
    asking = pod(
        selector={"cloud.google.com/reservation-name": "r1", "tier": "gold"},
        annotations={f"{ANNOTATION}additional-node-networks": "net:a, usual : b"},
    )
    tight = ["allowed-reservations=r2", "allowed-labels=job-key", "max-nodes-per-pool=1"]
    _, notes = explain(asking, "additional-networks=usual:b", *tight)
    refusals = [note for note in notes.splitlines() if "would be refused" in note]
    assert len(refusals) == 4
    for part in ("enabled is false", "node_pools.namespaces", "unschedulable", "node_pools.zone"):
        assert part in notes
    pool, notes = explain(asking, "allowed-networks=net:*,usual:b", "zone=z")
    assert "refused" not in notes
    assert pool["locations"] == ["z"]
    assert pool["networkConfig"]["additionalNodeNetworkConfigs"][1] == {
        "network": "usual",
        "subnetwork": "b",
    }


def test_a_service_account_is_the_settings_unless_another_is_allowed(explain):
    pool, _ = explain(ACCOUNT, "allowed-service-accounts=admin@acme.example")
    assert pool["config"]["serviceAccount"] == "admin@acme.example"
    emptied = pod(annotations={f"{ANNOTATION}node-service-account": ""})
    assert (
        explain(emptied, "service-account=n@acme.example")[0]["config"]["serviceAccount"]
        == "n@acme.example"
    )


def test_the_example():
    done = run_controller_command("explain", SOURCE / "packaging/examples/node-pools/pod.yaml")
    assert machines(json.loads(done.stdout)["nodePool"]) == ("tpu7x-standard-4t", 8)
