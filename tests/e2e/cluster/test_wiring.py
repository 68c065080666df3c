"""The real Job controller makes pods, the real webhook wires them, and they say what they see."""

from harness.cluster import Pod, request
from harness.tpu_node import TPU, TpuNode
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import TEMPLATES, apply, example, output_of, pods_of, runnable

EVENTS = "/api/v1/namespaces/default/events"


def test_the_torch_example_runs_and_a_refusal_reaches_the_job(api, webhook):
    job = example("torch-job")[-1]
    spec = runnable(job)
    said = [output_of(pod) for pod in pods_of(api, webhook.create_job(job))]
    assert said == [f"{rank} of 3 at tcp://torch-0.torch:29500\n" for rank in range(3)]

    job["metadata"]["name"] = "lost"
    del spec["subdomain"]
    webhook.create_job(job)
    events = f"{EVENTS}?fieldSelector=involvedObject.name=lost"
    assert "create a headless Service" in wait_for(lambda: api.get(events)["items"])[0]["message"]


def test_the_stateful_set_example_runs(api, webhook):
    service, stateful_set = example("torch-stateful-set")
    runnable(stateful_set)
    apply(service, stateful_set)
    for rank in range(2):
        pod = Pod(api, f"shards-{rank}")
        wait_for(pod.exists)
        wait_until_equal(pod.wait_until_running().log, f"{rank} of 2 at shards-0.shards\n")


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
        job = example("tpu-job")[-1]
        spec = runnable(job)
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
        assert (kind, worker) == ("v6e-8", str(index))
        assert hosts == "wired-0.slice,wired-1.slice,wired-2.slice"
        assert own_name.startswith(hosts.split(",")[index] + ".default.svc")
    assert output_of(overridden[0]).split()[:3] == ["v6e-8", "0", "localhost"]
