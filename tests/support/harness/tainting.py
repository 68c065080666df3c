"""Devices, taints, and pods that hold the devices, written as a driver and the scheduler would."""

import time
import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .api import RESOURCE, SLICES, Api, Object
from .waiting import wait_for

CLASSES = f"{RESOURCE}/deviceclasses"
KEY = "example.com/broken"
EXTENDED_RESOURCE = "example.com/chip"


def rules_path(api: Api) -> str:
    """The version of DeviceTaintRules depends on the release."""
    for version in ("v1", "v1beta2", "v1alpha3"):
        path = f"/apis/resource.k8s.io/{version}/devicetaintrules"
        if api.find(path):
            return path
    raise LookupError("the API server serves no DeviceTaintRules; see docs/kubernetes.md")


def rules_have_selectors(api: Api) -> bool:
    """Kubernetes 1.35 took deviceClassName and the CEL selectors out of DeviceTaintRules."""
    return int(api.get("/version")["minor"].rstrip("+")) < 35


def taint(age: float | None = None, **fields: str) -> Object:
    """With no age, the API server gives it the time."""
    if age is not None:
        fields["timeAdded"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age))
    return {"key": KEY, "value": "ecc", "effect": "NoExecute", **fields}


def toleration(seconds: int | None = None, **fields: str) -> Object:
    usual = {"key": KEY, "operator": "Exists", "effect": "NoExecute"}
    return {**usual, "tolerationSeconds": seconds, **fields}


def selectors(*expressions: str) -> list[Object]:
    return [{"cel": {"expression": expression}} for expression in expressions]


@dataclass
class Holder:
    api: Api
    namespace: str
    name: str
    uid: str

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    @property
    def claim_path(self) -> str:
        return f"{RESOURCE}/namespaces/{self.namespace}/resourceclaims/{self.name}"

    def is_evicted(self) -> bool:
        """No kubelet ends it, so it stays Terminating."""
        return "deletionTimestamp" in self.api.get(self.path)["metadata"]

    def wait_until_evicted(self) -> None:
        wait_for(self.is_evicted, f"the eviction of {self.name}")

    def mark(self) -> Object:
        conditions = self.api.get(self.path)["status"].get("conditions", [])
        return next((dict(one) for one in conditions if one["type"] == "DisruptionTarget"), {})

    def is_untouched(self) -> bool:
        return not self.is_evicted() and not self.mark()

    def events(self) -> dict[str, str]:
        return events_about(self.api, self.uid)


def events_about(api: Api, uid: str) -> dict[str, str]:
    """Messages by "type reason"."""
    events = api.get(f"/api/v1/events?fieldSelector=involvedObject.uid={uid}")["items"]
    return {f"{event['type']} {event['reason']}": event["message"] for event in events}


class Scene:
    """Has a driver of its own. By default a pod holds "chip" of the pool of its name."""

    def __init__(self, api: Api, namespace: str, node: str = "") -> None:
        self.api, self.namespace = api, namespace
        self.driver = f"{namespace}.example.com"
        self.node = node or namespace
        self._made: set[str] = set()

    @cached_property
    def rules(self) -> str:
        return rules_path(self.api)

    def _put(self, collection: str, name: str, spec: Object) -> Object:
        path = f"{collection}/{name}"
        if path in self._made and self.api.find(path):
            return self.api.patch(path, {"spec": spec})
        self._made.add(path)
        return self.api.create(collection, {"metadata": {"name": name}, "spec": spec})

    def publish(self, pool: str, *taints: Object, generation: int = 1, **device: Any) -> None:
        """Each generation is a slice of its own."""
        spec = {
            "driver": self.driver,
            "nodeName": self.node,
            "pool": {"name": pool, "generation": generation, "resourceSliceCount": 1},
            "devices": [{"name": "chip", "taints": list(taints), **device}, {"name": "other"}],
        }
        self._put(SLICES, f"{self.namespace}-{pool}-{generation}", spec)

    def rule(self, selector: Object | None, **fields: Any) -> Object:
        """Returns its metadata."""
        spec = {"deviceSelector": selector, "taint": taint(**fields)}
        return dict(self._put(self.rules, f"rule-{uuid.uuid4().hex[:8]}", spec)["metadata"])

    def device_class(self, name: str, *expressions: str) -> None:
        self._put(CLASSES, name, {"selectors": selectors(*expressions)})

    def pod(self, name: str, ordinary: bool = False, bound: bool = True) -> Holder:
        """It names a claim of its own name."""
        container: Object = {"name": "main", "image": "localhost/busybox:test"}
        spec: Object = {"containers": [container], "nodeName": self.node if bound else ""}
        if ordinary:
            spec["resourceClaims"] = [{"name": "chips", "resourceClaimName": name}]
        else:
            container["resources"] = {"limits": {EXTENDED_RESOURCE: "1"}}
        body = {"metadata": {"name": name}, "spec": spec}
        made = self.api.create(f"/api/v1/namespaces/{self.namespace}/pods", body)
        pod = Holder(self.api, self.namespace, name, made["metadata"]["uid"])
        if not ordinary:
            mapping = {"containerName": "main", "resourceName": EXTENDED_RESOURCE}
            claim = {
                "resourceClaimName": name,
                "requestMappings": [{**mapping, "requestName": "chips"}],
            }
            self.api.patch(f"{pod.path}/status", {"status": {"extendedResourceClaimStatus": claim}})
        return pod

    def holder(
        self,
        name: str,
        *tolerations: Object,
        devices: tuple[str, ...] = (),
        copied: bool = True,
        owner: str | None = None,
        reserved_for: str = "",
        **pod_options: bool,
    ) -> Holder:
        """`devices` are "pool/device". `copied` puts the tolerations in the allocation too."""
        pod = self.pod(name, **pod_options)
        reference: Object = {"apiVersion": "v1", "kind": "Pod", "name": name, "controller": True}
        owners = [] if owner == "" else [{**reference, "uid": owner or pod.uid}]
        exactly = {"deviceClassName": "any", "tolerations": list(tolerations)}
        claim = {
            "metadata": {"name": name, "ownerReferences": owners},
            "spec": {"devices": {"requests": [{"name": "chips", "exactly": exactly}]}},
        }
        self.api.create(pod.claim_path.rpartition("/")[0], claim)
        common: Object = {"request": "chips", "driver": self.driver}
        results = [
            {**common, "pool": pool, "device": device, "tolerations": tolerations if copied else []}
            for pool, device in (one.split("/") for one in devices or (f"{name}/chip",))
        ]
        status = {
            "allocation": {"devices": {"results": results}},
            "reservedFor": [{"resource": "pods", "name": name, "uid": reserved_for or pod.uid}],
        }
        self.api.patch(f"{pod.claim_path}/status", {"status": status})
        return pod

    def close(self) -> None:
        for path in self._made:
            if self.api.find(path):
                self.api.delete(path)
        self.api.delete(f"/api/v1/namespaces/{self.namespace}/pods?gracePeriodSeconds=0")
        self.api.delete(f"{RESOURCE}/namespaces/{self.namespace}/resourceclaims")
