"""The rank-injection webhook, registered as the chart does it, and jobs for it."""

import base64
import copy
import functools
import json
import ssl
import subprocess
from typing import Any

import yaml

from .api import RESOURCE, Api, ApiError, Object
from .api_server import free_port, write_kubeconfig
from .build import SOURCE
from .chart import Rendered
from .cluster import PODS, Pod, drop_ungrantable_capability
from .controller import Controllers
from .program import Program
from .waiting import wait_for, wait_until_equal

EXAMPLES = SOURCE / "packaging/examples/multi-host"
CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
TEMPLATES = f"{RESOURCE}/namespaces/default/resourceclaimtemplates"
OTHER_JOBS = ("eviction", "configs", "rollouts")
LABEL = "polydra.dev/wiring"
INDEX = "batch.kubernetes.io/job-completion-index"
# What the torch profile gives every pod alike, in order.
TORCH_CONSTANTS = {
    "LOCAL_RANK": "0",
    "LOCAL_WORLD_SIZE": "1",
    "PET_NODE_RANK": "$(RANK)",
    "PET_NNODES": "$(WORLD_SIZE)",
    "PET_MASTER_ADDR": "$(MASTER_ADDR)",
    "PET_MASTER_PORT": "$(MASTER_PORT)",
}


def example(name: str) -> list[Object]:
    return list(yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text()))


def container(name: str = "main", **more: Any) -> Object:
    return {"name": name, "image": "localhost/busybox:test", **more}


def runnable(workload: Object) -> Object:
    """Gives an example the cluster's one image, and returns its pods' spec."""
    spec: Object = workload["spec"]["template"]["spec"]
    spec["containers"][0].update(container())
    drop_ungrantable_capability(spec["containers"][0])
    return spec


def apply(*objects: Object) -> None:
    command = ["kubectl", "apply", "-f", "-"]
    subprocess.run(command, check=True, input=yaml.safe_dump_all(objects), text=True)


def pods_of(api: Api, job: Object) -> list[Pod]:
    """By index."""
    query = f"{PODS}?labelSelector=job-name={job['metadata']['name']}"
    wait_until_equal(lambda: len(api.get(query)["items"]), job["spec"]["completions"])
    names = sorted(pod["metadata"]["name"] for pod in api.get(query)["items"])
    return [Pod(api, name) for name in names]


def output_of(pod: Pod, timeout: float = 90) -> str:
    try:
        wait_for(lambda: pod.status["phase"] in {"Succeeded", "Failed"}, "the pod to end", timeout)
    finally:
        subprocess.run(["kubectl", "logs", pod.name], check=False)
    assert pod.status["phase"] == "Succeeded"
    return pod.log()


def indexed_job(profile: str = "torch", size: int = 3, name: str = "train", **pod: Any) -> Object:
    spec = {"subdomain": "peers", "restartPolicy": "Never", "containers": [container()], **pod}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {
            "completionMode": "Indexed",
            "completions": size,
            "parallelism": size,
            "template": {"metadata": {"labels": {LABEL: profile}}, "spec": spec},
        },
    }


def pod_of(job: Object, index: int = 1) -> Object:
    """As the Job controller makes it."""
    pod: Object = {"apiVersion": "v1", "kind": "Pod", **copy.deepcopy(job["spec"]["template"])}
    name, uid = job["metadata"]["name"], job["metadata"].get("uid", "")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}
    pod["metadata"].update(generateName=f"{name}-{index}-", ownerReferences=[owner])
    pod["metadata"].setdefault("annotations", {})[INDEX] = str(index)
    pod["spec"]["hostname"] = f"{name}-{index}"
    return pod


def job_set(name: str = "set", **groups: tuple[int, Object]) -> Object:
    """Each replicated job is its replicas, and a Job to take the spec from."""
    jobs = [
        {"name": key, "replicas": replicas, "template": {"spec": job["spec"]}}
        for key, (replicas, job) in groups.items()
    ]
    return {
        "apiVersion": "jobset.x-k8s.io/v1alpha2",
        "kind": "JobSet",
        "metadata": {"name": name},
        "spec": {"replicatedJobs": jobs},
    }


def jobs_of(owner: Object) -> list[Object]:
    """As JobSet's controller makes them."""
    name, spec = owner["metadata"]["name"], owner["spec"]
    subdomain = spec.get("network", {}).get("subdomain", name)
    replicas = [(group, i) for group in spec["replicatedJobs"] for i in range(group["replicas"])]
    jobs = []
    for position, (group, index) in enumerate(replicas):
        marks = {
            "jobset-name": name,
            "jobset-uid": owner["metadata"].get("uid", ""),
            "replicatedjob-name": group["name"],
            "replicatedjob-replicas": group["replicas"],
            "global-replicas": len(replicas),
            "job-index": index,
            "job-global-index": position,
        }
        if chosen := spec.get("coordinator"):
            host = "{replicatedJob}-{jobIndex}-{podIndex}".format(**chosen)
            marks["coordinator"] = f"{name}-{host}.{subdomain}"
        labels = {f"jobset.sigs.k8s.io/{key}": str(value) for key, value in marks.items()}
        job: Object = {"apiVersion": "batch/v1", "kind": "Job", **copy.deepcopy(group["template"])}
        job["metadata"] = {"name": f"{name}-{group['name']}-{index}", "labels": labels}
        job["spec"]["completionMode"] = "Indexed"
        job["spec"]["template"]["metadata"]["labels"].update(labels)
        job["spec"]["template"]["spec"]["subdomain"] = subdomain
        jobs.append(job)
    return jobs


def env_of(pod: Object, index: int = 0) -> dict[str, str]:
    entries = pod["spec"]["containers"][index].get("env", [])
    return {one["name"]: one.get("value", "") for one in entries}


@functools.cache
def _chart_objects(tpu_limits: bool) -> str:
    off: Object = {job: {"enabled": False} for job in OTHER_JOBS}
    off["tpu_limits"] = {"enabled": tpu_limits}
    values: Object = {"fullnameOverride": "unique", "controller": {"enabled": True, **off}}
    return json.dumps(Rendered("--namespace=unique", **values).objects)


class Webhook:
    """The chart's configuration and permissions, but by URL and for one namespace."""

    def __init__(
        self, controllers: Controllers, namespace: str = "", tpu_limits: bool = False
    ) -> None:
        self._tpu_limits = tpu_limits
        self.controllers = controllers
        self.api: Api = controllers.api
        home = controllers.namespace
        self.namespace = namespace or home
        self.name = f"{home}-wiring"
        self.port = free_port()
        self.configuration = f"{CONFIGURATIONS}/{self.name}"
        self.secret = f"/api/v1/namespaces/{home}/secrets/{self.name}"
        self._global = [self.configuration]
        for one in json.loads(_chart_objects(tpu_limits).replace("unique", home)):
            if one["metadata"]["labels"]["app.kubernetes.io/component"] == "controller":
                self._install(one)
        account = f"/api/v1/namespaces/{home}/serviceaccounts/{home}-controller"
        token = self.api.create(f"{account}/token", {"spec": {}})["status"]["token"]
        cluster = yaml.safe_load(self.api.kubeconfig.read_text())["clusters"][0]["cluster"]
        self._kubeconfig = write_kubeconfig(controllers.root / "wiring", cluster, {"token": token})

    def _install(self, one: Object) -> None:
        kind, home = one["kind"], self.controllers.namespace
        if kind == "MutatingWebhookConfiguration":
            self.registration = one
            selector = {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}
            for webhook in one["webhooks"]:
                url = f"https://127.0.0.1:{self.port}{webhook['clientConfig']['service']['path']}"
                webhook.update(clientConfig={"url": url}, namespaceSelector=selector)
            self.api.create(CONFIGURATIONS, one)
        elif kind == "ServiceAccount":
            self.api.create(f"/api/v1/namespaces/{home}/serviceaccounts", one)
        elif kind.startswith("Role"):
            self.api.create(f"{RBAC}/namespaces/{home}/{kind.lower()}s", one)
        elif kind.startswith("ClusterRole"):
            self.api.create(f"{RBAC}/{kind.lower()}s", one)
            self._global.append(f"{RBAC}/{kind.lower()}s/{one['metadata']['name']}")

    def launch(self, *flags: str, port: int = 0) -> Program:
        return self.controllers.start(
            f"--kubeconfig={self._kubeconfig}",
            "--wiring-enabled=true",
            f"--tpu-limits-enabled={json.dumps(self._tpu_limits)}",
            f"--wiring-listen=127.0.0.1:{port or self.port}",
            f"--wiring-configuration={self.name}",
            f"--wiring-secret={self.name}",
            *flags,
            wait_for=None,
            **{f"POLYDRA_CONTROLLER_{job.upper()}_ENABLED": "false" for job in OTHER_JOBS},
        )

    def start(self, *flags: str) -> Program:
        replica = self.launch(*flags)
        replica.wait_until_ready()
        self.wait_until_called()
        return replica

    def is_called(self) -> bool:
        """Whether the API server gets an answer, in this case a refusal."""
        try:
            self.admit({"metadata": {"name": "x", "labels": {LABEL: "torch"}}, "spec": {}})
        except ApiError as error:
            return "belongs to no Job" in str(error)
        return False

    def wait_until_called(self) -> None:
        wait_for(self.is_called, "the API server to call the webhook")

    def create_job(self, job: Object) -> Object:
        return self.api.create(f"/apis/batch/v1/namespaces/{self.namespace}/jobs", job)

    def admit(self, pod: Object, dry_run: bool = True) -> Object:
        query = "?dryRun=All" if dry_run else ""
        return self.api.create(f"/api/v1/namespaces/{self.namespace}/pods{query}", pod)

    def bundle(self) -> str:
        client = self.api.get(self.configuration)["webhooks"][0]["clientConfig"]
        return base64.b64decode(client.get("caBundle", "")).decode()

    def trust(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.bundle())
        return context

    def close(self) -> None:
        for path in self._global:
            if self.api.find(path):
                self.api.delete(path)
