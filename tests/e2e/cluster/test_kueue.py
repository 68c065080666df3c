"""docs/kueue.md. Its commands need a real Kueue, which POLYDRA_KUEUE names."""

import os
from pathlib import Path

import pytest
import yaml
from harness.api import RESOURCE
from harness.build import SOURCE
from harness.cluster import request
from harness.furiosa_host import FuriosaHost
from harness.guide import Guide, kubectl
from harness.kueue import KUEUE, Kueue
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import JOBS, TEMPLATES, Webhook

EXAMPLES = SOURCE / "packaging/examples/kueue"
CONFIGURATION = yaml.safe_load((EXAMPLES / "configuration.yaml").read_text())
TPU, TT, FURIOSA = "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"


@pytest.fixture
def guide(node, root):
    """The node has twice the TPU chips and cards of the queue, so only Kueue makes a job wait."""
    TpuHost(node.host_root, "v6e", 8)
    FuriosaHost(node.host_root, count=2)
    node.mirror_nodes()
    node.install("tpu")
    node.install("furiosa")
    for classes in ("tpu/deviceclass.yaml", "tt/deviceclasses.yaml", "furiosa/deviceclasses.yaml"):
        node.apply_example(classes)
    node.serve(TPU, FURIOSA)
    yield Guide("kueue.md", root, until="Testing this page")
    node.api.delete(f"{JOBS}?propagationPolicy=Background")
    node.api.delete(TEMPLATES)


def test_without_kueue_the_jobs_run_and_every_class_has_a_quota(node, guide):
    mappings = CONFIGURATION["resources"]["deviceClassMappings"]
    classes = node.api.get(f"{RESOURCE}/deviceclasses")["items"]
    mapped = [name for mapping in mappings for name in mapping["deviceClassNames"]]
    assert sorted(mapped) == [one["metadata"]["name"] for one in classes]
    _, queue, _ = yaml.safe_load_all((EXAMPLES / "queues.yaml").read_text())
    (group,) = queue["spec"]["resourceGroups"]
    assert {mapping["name"] for mapping in mappings} <= set(group["coveredResources"])
    (source,) = (one["capacity"] for mapping in mappings for one in mapping.get("sources", []))
    devices = node.devices(source["driver"]).values()
    assert {one["capacity"][source["name"]]["value"] for one in devices} == {"1", "2", "4", "8"}

    for job in ("tpu-claim", "tpu-limit", "half-card", "whole-card"):
        node.apply_example(f"kueue/{job}.yaml")
    kubectl("wait", "--for=jsonpath={.status.ready}=1", "jobs", "--all")


@pytest.fixture
def kueue(node, guide, root, controllers):
    webhook = Webhook(controllers, "default", tpu_limits=True)
    webhook.start()
    kueue = Kueue(Path(os.environ["POLYDRA_KUEUE"]), root, node.api, CONFIGURATION)
    yield kueue
    try:
        node.api.delete(f"{JOBS}?propagationPolicy=Background")
        kueue.stop()
    finally:
        webhook.close()


def verdict(node, name, *claimed, **resources):
    """What Kueue charges for a job, or else why it does not admit it. The job never gets a node."""
    job = yaml.safe_load((EXAMPLES / "tpu-limit.yaml").read_text())
    job["metadata"]["name"], pod = name, job["spec"]["template"]["spec"]
    pod["nodeSelector"] = {"example.com/none": "true"}
    pod["containers"][0]["resources"] = resources
    if claimed:
        spec = {"spec": {"devices": {"requests": claimed}}}
        node.api.create(TEMPLATES, {"metadata": {"name": name}, "spec": spec})
        pod["resourceClaims"] = [{"name": "devices", "resourceClaimTemplateName": name}]
    uid = node.api.create(JOBS, job)["metadata"]["uid"]

    def judged():
        path = f"{KUEUE}/workloads?labelSelector=kueue.x-k8s.io/job-uid={uid}"
        for workload in node.api.get(path)["items"]:
            status = workload.get("status", {})
            if "admission" in status:
                return status["admission"]["podSetAssignments"][0]["resourceUsage"]
            for condition in status.get("conditions", []):
                if (
                    condition["type"] == "QuotaReserved"
                    and condition["reason"] != "PendingEvaluation"
                ):
                    return condition["message"]
        return None

    return wait_for(judged, f"Kueue to judge {name}")


def free_the_cores(node, *jobs):
    kubectl("delete", "jobs", *jobs)

    def cores():
        (flavor,) = node.api.get(f"{KUEUE}/clusterqueues/accelerators")["status"]["flavorsUsage"]
        return {one["name"]: one["total"] for one in flavor["resources"]}["furiosa.ai/cores"]

    wait_until_equal(cores, "0")


@pytest.mark.skipif("POLYDRA_KUEUE" not in os.environ, reason="needs Kueue; see docs/kueue.md")
def test_kueue_queues_claims_and_limits_as_the_guide_shows(node, guide, kueue):
    kueue.wait_until_serving()
    guide.finish()

    assert verdict(node, "tray", request(driver=f"tray.{TT}")) == {"tenstorrent.com/tray": "1"}
    both = verdict(node, "both", request(driver=TT), limits={"tenstorrent.com/chip": 2})
    assert both == {"tenstorrent.com/chip": "3"}
    assert "'All' is not supported" in verdict(node, "all", request(driver=TPU, count=None))

    free_the_cores(node, "whole-card", "half-card")
    card = {"furiosa.ai/rngd": 1}
    assert "capacity sources" in verdict(node, "repeated", limits=card, requests=card)
    assert verdict(node, "limit", limits=card) == {"furiosa.ai/cores": "8"}
    free_the_cores(node, "limit")
    understated = request(driver=FURIOSA, capacity={"requests": {"core": 1}})
    assert verdict(node, "understated", understated) == {"furiosa.ai/cores": "1"}
    free_the_cores(node, "understated")

    # As in device-plugin mode, where no class serves the limit.
    node.api.delete(f"{RESOURCE}/deviceclasses/{FURIOSA}")
    assert verdict(node, "plugin", limits=card, requests=card) == {"furiosa.ai/cores": "8"}
