"""The real API server calls the rank-injection webhook. Unit tests have each kind of job."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import RESOURCE, ApiError
from harness.api_server import free_port
from harness.controller import run_controller_command
from harness.node_pools import JOB_SETS, job_set_crd
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import (
    CONFIGURATIONS,
    LABEL,
    RBAC,
    TORCH_CONSTANTS,
    Webhook,
    container,
    env_of,
    example,
    indexed_job,
    job_set,
    jobs_of,
    pod_of,
)

REVIEWS = "polydra_controller_wiring_reviews_total"
ISSUED = "polydra_controller_wiring_certificates_issued_total"
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def webhook(controllers):
    webhook = Webhook(controllers)
    yield webhook
    webhook.close()


def refusal(webhook, pod):
    with pytest.raises(ApiError) as caught:
        webhook.admit(pod)
    return str(caught.value)


def call(webhook, body, method="POST", path="/wire", headers=JSON):
    connection = http.client.HTTPSConnection("127.0.0.1", webhook.port, context=webhook.trust())
    with contextlib.closing(connection):
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def review(webhook, pod, operation="CREATE"):
    request = {"uid": "u", "kind": {"kind": "Pod"}, "operation": operation, "object": pod}
    request["namespace"] = webhook.namespace
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "request": request})
    return json.loads(call(webhook, body)[1])["response"]


def connect(webhook, port=0):
    plain = socket.create_connection(("127.0.0.1", port or webhook.port), timeout=20)
    return webhook.trust().wrap_socket(plain, server_hostname="127.0.0.1")


def served(webhook, port=0):
    """Fails unless the caBundle vouches for it."""
    with connect(webhook, port) as connection:
        return connection.getpeercert(binary_form=True)


def stored(webhook):
    secret = webhook.api.find(webhook.secret)
    pem = base64.b64decode(secret["data"]["tls.crt"]).decode() if secret else ""
    return ssl.PEM_cert_to_DER_cert(pem) if pem.startswith("-") else None


def test_only_labelled_pods_depend_on_it_and_their_values_are_kept(webhook, root):
    (root / "profiles").mkdir()
    (root / "profiles/own.yaml").write_text(
        "env: [{name: PORT, value: 1}, {name: URL, value: '${host}:$(PORT)'}, {name: A, value: a}]"
    )
    own = [
        {"name": "LOG", "value": "rank-$(RANK)"},
        {"name": "MASTER_PORT", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}},
    ]
    job = webhook.create_job(
        indexed_job(containers=[container(env=own)], initContainers=[container("init")])
    )
    replica = webhook.start(f"--wiring-profile-dir={root}/profiles")

    pod = webhook.admit(pod_of(job, 2), dry_run=False)
    added = {"RANK": "2", "WORLD_SIZE": "3", "MASTER_ADDR": "train-0.peers"}
    entries = [{"name": name, "value": value} for name, value in (added | TORCH_CONSTANTS).items()]
    # Kubernetes expands only references to earlier variables, so PET_MASTER_PORT comes last.
    assert pod["spec"]["containers"][0]["env"] == entries[:-1] + own + entries[-1:]
    assert pod["spec"]["initContainers"][0]["env"][3] == {"name": "MASTER_PORT", "value": "29500"}
    assert replica.metric(REVIEWS, profile="torch", result="wired") == [1]
    assert review(webhook, pod) == {"uid": "u", "allowed": True}
    assert review(webhook, pod_of(job), "UPDATE") == {"uid": "u", "allowed": True}

    # A profile's variable follows one of the user's that it refers to.
    other = pod_of(job)
    other["metadata"]["labels"][LABEL] = "own"
    other["spec"]["containers"][0]["env"] = [{"name": name, "value": "9"} for name in ("PORT", "Z")]
    assert list(env_of(webhook.admit(other))) == ["A", "PORT", "URL", "Z"]

    replica.stop()
    assert "failed calling webhook" in refusal(webhook, pod_of(job))
    del other["metadata"]["labels"][LABEL]
    assert list(env_of(webhook.admit(other))) == ["PORT", "Z"]
    path = f"/api/v1/namespaces/{webhook.namespace}/pods/{pod['metadata']['name']}"
    webhook.api.patch(path, {"metadata": {"labels": {"changed": "yes"}}})
    webhook.api.delete(path)


def test_owners_and_claims_are_looked_up(webhook):
    replica = webhook.start()
    job = webhook.create_job(indexed_job())
    stale = pod_of(job)
    stale["metadata"]["ownerReferences"][0]["uid"] = "earlier"
    assert "belongs to an earlier one" in refusal(webhook, stale)
    assert "does not exist" in refusal(webhook, pod_of(indexed_job(name="gone")))
    unknown = pod_of(job)
    unknown["metadata"]["labels"][LABEL] = "jax"
    assert "one of mpi, torch, tpu" in refusal(webhook, unknown)
    assert replica.metric(REVIEWS, profile="", result="refused") == [1]

    # With no JobSet CRD in the cluster.
    pod = pod_of(webhook.create_job(jobs_of(example("tpu-multislice")[0])[1]), 3)
    assert "tpu-wired" in refusal(webhook, pod)
    templates = f"{RESOURCE}/namespaces/{webhook.namespace}/resourceclaimtemplates"
    webhook.api.create(templates, example("tpu-claim")[0])
    assert env_of(webhook.admit(pod)) == {
        "TPU_WORKER_ID": "3",
        "TPU_NAME": "multislice-slice-1",
        "TPU_WORKER_HOSTNAMES": ",".join(f"multislice-slice-1-{i}.multislice" for i in range(4)),
        "MEGASCALE_NUM_SLICES": "2",
        "MEGASCALE_SLICE_ID": "1",
        "MEGASCALE_COORDINATOR_ADDRESS": "multislice-slice-0-0.multislice",
        "MEGASCALE_PORT": "8081",
    }
    assert review(webhook, pod)["warnings"] == []
    pod["spec"]["containers"][0]["resources"] = {"limits": {"google.com/tpu": "4"}}
    assert "omit_env" in review(webhook, pod)["warnings"][0]
    annotations = webhook.admit(pod)["metadata"]["annotations"]
    assert "omit_env" in annotations.pop("polydra.dev/wiring-warnings")
    assert annotations == pod["metadata"]["annotations"]

    # A look-up that fails is not taken for an answer.
    webhook.api.delete(f"{RBAC}/clusterrolebindings/{webhook.namespace}-controller")
    wait_for(lambda: not review(webhook, pod_of(job))["allowed"])
    assert "answered 403" in refusal(webhook, pod_of(job))
    assert replica.metric(REVIEWS, profile="torch", result="failed") == [2]


def test_the_job_set_is_read_when_it_has_several_replicated_jobs(webhook):
    webhook.start()
    owner = job_set(head=(1, indexed_job(size=1)), rest=(2, indexed_job()))
    pod = pod_of(webhook.create_job(jobs_of(owner)[2]))
    assert "depends on the other replicated jobs" in refusal(webhook, pod)

    with job_set_crd(webhook.api):
        webhook.api.create(f"{JOB_SETS}/namespaces/{webhook.namespace}/jobsets", owner)
        env = env_of(webhook.admit(pod))
        assert (env["RANK"], env["WORLD_SIZE"]) == ("5", "7")
        assert env["MASTER_ADDR"] == "set-head-0-0.set"


def create_custom(webhook, custom):
    """With a CRD that takes any spec, since its own operator does not run here."""
    group, version = custom["apiVersion"].split("/")
    plural = f"{custom['kind'].lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": custom["kind"], "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }
    definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
    webhook.api.ensure("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    root = f"/apis/{group}/{version}"
    wait_for(lambda: (webhook.api.find(root) or {}).get("resources"), f"{plural} to be served")
    return webhook.api.create(f"{root}/namespaces/{webhook.namespace}/{plural}", custom)


def test_the_leader_worker_set_and_ray_examples_are_wired(webhook):
    served = create_custom(webhook, example("tpu-leader-worker-set")[0])
    ray = create_custom(webhook, example("tpu-ray-cluster")[0])
    templates = f"{RESOURCE}/namespaces/{webhook.namespace}/resourceclaimtemplates"
    webhook.api.create(templates, example("tpu-claim")[0])
    webhook.start()

    pod = served["spec"]["leaderWorkerTemplate"]["workerTemplate"]
    prefix = "leaderworkerset.sigs.k8s.io"
    pod["metadata"]["labels"][f"{prefix}/name"] = "serve"
    annotations = {f"{prefix}/size": "4", f"{prefix}/leader-name": "serve-1"}
    pod["metadata"].update(name="serve-1-2", annotations=annotations)
    pod["spec"].update(hostname="serve-1-2", subdomain="serve")
    assert env_of(webhook.admit(pod)) == {
        "TPU_WORKER_ID": "2",
        "TPU_WORKER_HOSTNAMES": "serve-1.serve,serve-1-1.serve,serve-1-2.serve,serve-1-3.serve",
        "TPU_NAME": "serve-1",
    }

    pod = ray["spec"]["workerGroupSpecs"][0]["template"]
    labels = {"group": "slice", "worker-group-replica-index": "0", "replica-host-index": "3"}
    pod["metadata"]["labels"].update({f"ray.io/{key}": value for key, value in labels.items()})
    owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "ray"}
    owner["uid"] = ray["metadata"]["uid"]
    pod["metadata"].update(generateName="ray-slice-worker-", ownerReferences=[owner])
    pod = webhook.admit(pod)
    assert (pod["spec"]["hostname"], pod["spec"]["subdomain"]) == ("slice-0-3", "ray-headless")
    assert env_of(pod) == {
        "TPU_WORKER_ID": "3",
        "TPU_WORKER_HOSTNAMES": ",".join(f"slice-0-{i}.ray-headless" for i in range(4)),
        "TPU_NAME": "slice-0",
    }


def test_a_large_pod_gets_ranks_unless_a_field_that_is_needed_is_too_large(webhook):
    webhook.start()
    pod = pod_of(webhook.create_job(indexed_job()))
    pod["spec"]["containers"][0]["args"] = [""] * 400_000
    assert "patch" in review(webhook, pod)
    pod["spec"]["containers"][0]["env"] = [{"name": "A", "value": "a"}] * 10_000
    assert "spec.containers.env is too large" in review(webhook, pod)["status"]["message"]


def test_bad_requests_are_bounded_and_harm_no_other(webhook):
    replica = webhook.start()
    for body in ("{", "[]", "[" * 100_000, '{"apiVersion": "admission.k8s.io/v1beta1"}'):
        assert call(webhook, body)[0] == 400
    assert replica.metric("polydra_controller_wiring_bad_requests_total") == [4]
    assert call(webhook, None, "GET")[0] == 405
    assert call(webhook, None, path="/")[0] == 404
    assert call(webhook, None, headers={**JSON, "Content-Encoding": "gzip"})[0] == 415
    assert call(webhook, None, headers={**JSON, "Content-Length": "5000000"})[0] == 413
    odd = {"metadata": {"labels": {LABEL: "tpu"}}, "spec": {"containers": [7, {"env": 1}]}}
    assert not review(webhook, odd)["allowed"]
    assert webhook.is_called()


@pytest.mark.concurrency
def test_racing_replicas_share_a_certificate_and_renew_it_with_no_gap(webhook):
    job = webhook.create_job(indexed_job(size=12))
    # They all start on the configuration at once, when it appears.
    webhook.api.delete(webhook.configuration)
    ports = [webhook.port, free_port(), free_port()]
    flags = ("--wiring-certificate-seconds=9", "--election-enabled=true")
    replicas = [webhook.launch(*flags, port=port) for port in ports]
    wait_for(lambda: "no MutatingWebhookConfiguration" in replicas[0].probe("/readyz")[1])
    assert replicas[0].probe("/readyz")[0] == 503
    webhook.api.create(CONFIGURATIONS, webhook.registration)
    for replica in replicas:
        replica.wait_until_ready()
    first = stored(webhook)
    assert {served(webhook, port) for port in ports} == {first}
    assert sum(replica.metric(ISSUED)[0] for replica in replicas) == 1

    with ThreadPoolExecutor(12) as pool:
        pods = pool.map(lambda index: webhook.admit(pod_of(job, index)), range(12))
        assert [env_of(pod)["RANK"] for pod in pods] == [str(rank) for rank in range(12)]

    def renewed():
        assert webhook.is_called()
        return first not in {served(webhook, port) for port in ports}

    wait_for(renewed)
    wait_for(lambda: renewed() and webhook.bundle().count("BEGIN") == 1)


def test_trust_is_repaired_and_outlasts_a_restart(webhook):
    lifetime = "--wiring-certificate-seconds=20"
    webhook.start().kill()
    long_lived = stored(webhook)
    version = webhook.api.get(webhook.configuration)["metadata"]["resourceVersion"]
    replica = webhook.start()
    assert served(webhook) == long_lived
    assert webhook.api.get(webhook.configuration)["metadata"]["resourceVersion"] == version

    # As `helm upgrade --force` does.
    bundle = webhook.bundle()
    webhook.api.patch(webhook.configuration, {"webhooks": webhook.registration["webhooks"]})
    wait_until_equal(webhook.bundle, bundle)
    webhook.wait_until_called()

    def replaces(harm):
        before = stored(webhook)
        harm()
        wait_for(lambda: webhook.is_called() and stored(webhook) not in (None, before))

    replaces(lambda: webhook.api.delete(webhook.secret))
    replaces(lambda: webhook.api.patch(webhook.secret, {"stringData": {"tls.key": "damaged"}}))
    # The API server has a minute to learn of those.
    assert served(webhook) == long_lived
    replica.kill()
    replaces(lambda: webhook.start(lifetime))

    moved = {"url": f"https://localhost:{webhook.port}/wire"}
    hooks = [{**webhook.registration["webhooks"][0], "clientConfig": moved}]
    replaces(lambda: webhook.api.patch(webhook.configuration, {"webhooks": hooks}))


def test_it_does_not_start_with_a_bad_profile_or_a_taken_port(server, root):
    def failure(*flags):
        command = ["run", f"--kubeconfig={server.api.kubeconfig}", "--metrics-listen="]
        done = run_controller_command(*command, "--wiring-enabled=true", *flags)
        assert done.returncode == 1
        return done.stderr

    (root / "bad.yaml").write_text("env: [{name: A, value: '${rnak}'}]")
    assert "bad.yaml: entry 1 of env" in failure(f"--wiring-profile-dir={root}")
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        assert "set wiring.listen" in failure(f"--wiring-listen=127.0.0.1:{taken.getsockname()[1]}")
