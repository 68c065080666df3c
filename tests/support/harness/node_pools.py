"""Jobs that want TPUs, and controllers that make pools for them on a loopback GKE."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any

from .api import Api, ApiError, Object
from .controller import Controllers
from .gke import Gke
from .program import Program
from .waiting import wait_for, wait_until_equal

ACCELERATOR = "cloud.google.com/gke-tpu-accelerator"
TOPOLOGY = "cloud.google.com/gke-tpu-topology"
INDEX = "batch.kubernetes.io/job-completion-index"
ANNOTATION = "tpu-provisioner.cloud.google.com/"
OWNER = "google.com/tpu-provisioner-"
MANAGED = {"google.com/nodepool-manager": "tpu-provisioner"}
JOB_SETS = "/apis/jobset.x-k8s.io/v1alpha2"


def tpu_pod_spec(
    accelerator: str = "tpu-v5p-slice",
    topology: str = "2x2x2",
    chips: int | str | None = 4,
    selector: dict[str, str] | None = None,
    **more: Any,
) -> Object:
    limits = {} if chips is None else {"google.com/tpu": chips}
    main = {"name": "main", "image": "localhost/busybox:test", "resources": {"limits": limits}}
    return {
        "restartPolicy": "Never",
        "nodeSelector": {ACCELERATOR: accelerator, TOPOLOGY: topology, **(selector or {})},
        "containers": [main],
        **more,
    }


def job_key(namespace: str, job: str) -> str:
    return hashlib.sha1(f"{namespace}/{job}".encode()).hexdigest()


def controlled_by(owner: Object) -> list[Object]:
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{**identity, **{key: owner[key] for key in ("apiVersion", "kind")}, "controller": True}]


@contextlib.contextmanager
def job_set_crd(api: Api) -> Iterator[None]:
    """Only JobSet's names. No controller acts on them."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version: Object = {"name": "v1alpha2", "served": True, "storage": True}
    spec = {
        "group": "jobset.x-k8s.io",
        "scope": "Namespaced",
        "names": {"plural": "jobsets", "kind": "JobSet"},
        "versions": [{**version, "schema": {"openAPIV3Schema": schema}}],
    }
    path, name = (
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        "jobsets.jobset.x-k8s.io",
    )
    api.ensure(path, {"metadata": {"name": name}, "spec": spec})
    api.wait_until_served(f"{JOB_SETS}/jobsets")
    try:
        yield
    finally:
        api.delete(f"{path}/{name}")
        wait_for(lambda: not api.find(f"{path}/{name}"), "the CRD to go")


class Tenant:
    """One namespace. Where the cluster has no Job controller or scheduler, it plays them."""

    def __init__(self, api: Api, namespace: str) -> None:
        self.api, self.namespace = api, namespace
        self.pods = f"/api/v1/namespaces/{namespace}/pods"
        self.jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
        self.job_sets = f"{JOB_SETS}/namespaces/{namespace}/jobsets"

    def pool_name(self, job: str, job_set: str = "") -> str:
        return f"{job_set or job}-{job_key(self.namespace, job)[:5]}"

    def create_job_set(self, name: str, **replicas: int) -> Object:
        kind = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet"}
        spec = {"replicatedJobs": [{"name": key, "replicas": n} for key, n in replicas.items()]}
        return self.api.create(self.job_sets, {**kind, "metadata": {"name": name}, "spec": spec})

    def create_job(
        self, name: str, pod: Object | None = None, job_set: Object | None = None, **spec: Any
    ) -> Object:
        metadata = {"name": name, "ownerReferences": controlled_by(job_set) if job_set else []}
        spec = {"completionMode": "Indexed", "completions": 2, "parallelism": 2, **spec}
        spec["template"] = {"spec": pod or tpu_pod_spec()}
        return self.api.create(self.jobs, {"metadata": metadata, "spec": spec})

    def create_pod(
        self, job: Object, index: int = 0, reason: str = "Unschedulable", **metadata: Any
    ) -> None:
        """Named JOB-INDEX, unless `metadata` says otherwise."""
        metadata.setdefault("name", f"{job['metadata']['name']}-{index}")
        metadata["annotations"] = {INDEX: str(index), **metadata.get("annotations", {})}
        metadata["ownerReferences"] = controlled_by(job)
        self.api.create(self.pods, {"metadata": metadata, "spec": job["spec"]["template"]["spec"]})
        condition = {"type": "PodScheduled", "status": "False", "reason": reason}
        status = {"status": {"conditions": [condition]}}
        self.api.patch(f"{self.pods}/{metadata['name']}/status", status)

    def submit(self, name: str, pod: Object | None = None, **metadata: Any) -> str:
        """A Job and its unschedulable leader. Returns the name that its pool should have."""
        self.create_pod(self.create_job(name, pod), **metadata)
        return self.pool_name(name)

    def fail_job(self, name: str) -> None:
        conditions = [{"type": kind, "status": "True"} for kind in ("FailureTarget", "Failed")]
        status = {"startTime": "2026-01-01T00:00:00Z", "conditions": conditions}
        self.api.patch(f"{self.jobs}/{name}/status", {"status": status})

    def delete_job(self, name: str) -> None:
        self.api.delete(f"{self.jobs}/{name}?propagationPolicy=Background")
        with contextlib.suppress(ApiError):
            self.api.delete(f"{self.pods}/{name}-0")

    def events(self, pod: str) -> list[str]:
        return _events(self.api, self.namespace, pod)

    def wait_for_event(self, pod: str, *parts: str) -> None:
        wait_for(
            lambda: any(all(part in event for part in parts) for event in self.events(pod)),
            f"an Event of {pod} with {parts}",
        )

    def close(self) -> None:
        self.api.delete(f"{self.jobs}?propagationPolicy=Background")
        self.api.delete(self.pods)


def _events(api: Api, namespace: str, name: str) -> list[str]:
    selector = f"fieldSelector=involvedObject.name={name},source=polydra-controller"
    events = api.get(f"/api/v1/namespaces/{namespace}/events?{selector}")["items"]
    events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
    return [f"{event['type']} {event['reason']}: {event['message']}" for event in events]


def cluster_events(api: Api, name: str) -> list[str]:
    """Of a Node or a Namespace."""
    return _events(api, "default", name)


def start_node_pools(controllers: Controllers, gke: Gke, *flags: str, **variables: str) -> Program:
    """For the controllers' own namespace. It knows no cloud but the one on loopback."""
    variables.setdefault("NODEPOOL_DELETION_DELAY", "0")
    return controllers.start(
        "--node-pools-enabled=true",
        "--node-pools-retry-seconds=1",
        f"--node-pools-namespaces={controllers.namespace}",
        *flags,
        f"--node-pools-endpoint={gke.url}",
        wait_for="node_pools",
        GCE_METADATA_HOST=gke.tokens.address,
        **variables,
    )


def wait_for_pods_waiting(controller: Program, **expected: int) -> None:
    """By the reason that the controller gives."""

    def waiting(reason: str) -> list[float]:
        return controller.metric("polydra_controller_node_pool_waiting_pods", reason=reason)

    wait_for(lambda: all(waiting(why) == [n] for why, n in expected.items()), f"pods: {expected}")


def pool_of(namespace: str, job: str, name: str = "", job_set: str = "", **fields: Any) -> Object:
    labels = {
        **MANAGED,
        f"{OWNER}parent-kind": "job",
        f"{OWNER}parent-name": job,
        f"{OWNER}parent-namespace": namespace,
    }
    if job_set:
        labels |= {f"{OWNER}jobset-name": job_set, f"{OWNER}jobset-namespace": namespace}
    else:
        labels[f"{OWNER}nodepool-hash"] = "456"
    return {"name": name or job, "config": {"labels": labels}, **fields}


def reasons(events: list[str]) -> list[str]:
    return [event.partition(":")[0] for event in events]


def wait_for_pools(gke: Gke, *names: str) -> None:
    running = dict.fromkeys(names, "RUNNING")
    wait_until_equal(lambda: {n: p["status"] for n, p in dict(gke.pools).items()}, running)
