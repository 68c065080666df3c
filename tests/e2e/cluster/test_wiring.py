"""The real Job controller makes pods, the real webhook wires them, and they say what they see."""

import pytest
from harness.api import RESOURCE
from harness.cluster import PODS, Pod, drop_ungrantable_capability, request
from harness.tpu_node import TPU, TpuNode
from harness.waiting import wait_for
from harness.wiring import Webhook, container, example

JOBS = "/apis/batch/v1/namespaces/default/jobs"
TEMPLATES = f"{RESOURCE}/namespaces/default/resourceclaimtemplates"
EVENTS = "/api/v1/namespaces/default/events"


@pytest.fixture
def webhook(node, controllers):
    webhook = Webhook(controllers, "default")
    webhook.start()
    yield webhook
    for path in (f"{JOBS}?propagationPolicy=Background", TEMPLATES):
        node.api.delete(path)
    webhook.close()


def pods_of(api, job):
    """By index."""
    query = f"{PODS}?labelSelector=job-name={job['metadata']['name']}"
    wait_for(lambda: len(api.get(query)["items"]) == job["spec"]["completions"], "the Job's pods")
    return [
        Pod(api, name) for name in sorted(p["metadata"]["name"] for p in api.get(query)["items"])
    ]


def output_of(pod):
    wait_for(lambda: pod.status["phase"] == "Succeeded", f"pod {pod.name} to end", timeout=90)
    return pod.api.request("GET", f"{PODS}/{pod.name}/log").decode()


def runnable(name):
    """As shipped, but in the cluster's one image."""
    job = example(name)[1]
    spec = job["spec"]["template"]["spec"]
    spec["containers"][0].update(container())
    drop_ungrantable_capability(spec["containers"][0])
    return job, spec


def test_the_torch_example_runs_and_a_refusal_reaches_the_job(api, webhook):
    job, spec = runnable("torch-job")
    said = [output_of(pod) for pod in pods_of(api, webhook.create_job(job))]
    assert said == [f"{rank} of 3 at tcp://torch-0.torch:29500\n" for rank in range(3)]

    job["metadata"]["name"] = "lost"
    del spec["subdomain"]
    webhook.create_job(job)
    events = f"{EVENTS}?fieldSelector=involvedObject.name=lost"
    assert "create a headless Service" in wait_for(lambda: api.get(events)["items"])[0]["message"]


def test_tpu_workers_see_distinct_ids_and_the_same_hosts_if_the_driver_leaves_them(node, webhook):
    TpuNode(node).plug("v6e", 8)
    node.install("tpu")
    node.mirror_nodes()
    node.serve(TPU)

    def workers(name, size, **devices):
        # There is one host, so each worker takes a chip of it.
        (template,) = example("tpu-claim")
        template["metadata"]["name"] = name
        template["spec"]["spec"]["devices"].update(requests=[request(driver=TPU)], **devices)
        node.api.create(TEMPLATES, template)
        job, spec = runnable("tpu-job")
        job["metadata"]["name"] = spec["resourceClaims"][0]["resourceClaimTemplateName"] = name
        job["spec"].update(completions=size, parallelism=size)
        del spec["nodeSelector"]
        spec["containers"][0]["command"][-1] = (
            "echo $TPU_ACCELERATOR_TYPE $TPU_WORKER_ID $TPU_WORKER_HOSTNAMES $(hostname -f)"
        )
        return pods_of(node.api, webhook.create_job(job))

    wired, overridden = workers("wired", 3), workers("plain", 1, config=[])
    for index, pod in enumerate(wired):
        kind, worker, hosts, own_name = output_of(pod).split()
        assert (kind, worker) == ("v6e-1", str(index))
        assert hosts == "wired-0.slice,wired-1.slice,wired-2.slice"
        assert own_name.startswith(hosts.split(",")[index] + ".default.svc")
    assert output_of(overridden[0]).split()[:3] == ["v6e-1", "0", "localhost"]
