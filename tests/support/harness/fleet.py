"""Nodes that exist only in the API. The test plays their kubelets, agents and Jobs."""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .accelerator_config import CONFIGS, OUR_CLASSES, Config, install_crd
from .api import SLICES, Object
from .controller import Controllers
from .waiting import wait_for, wait_until_equal

NODES = "/api/v1/nodes"
PROGRESS = "polydra.dev/rollout"
DRIVER = "tenstorrent.com"


class SyntheticNode:
    def __init__(self, fleet: "Fleet", name: str) -> None:
        self.fleet, self.api, self.name = fleet, fleet.api, name
        self.path, self._slice = f"{NODES}/{name}", f"{SLICES}/{name}"
        self._handled: set[str] = set()
        labels = {"kubernetes.io/os": "linux", **fleet.selector}
        self.api.create(NODES, {"metadata": {"name": name, "labels": labels}})
        self.boot()
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": DRIVER, "nodeName": name, "pool": pool}
        self.api.create(
            SLICES, {"metadata": {"name": name, "labels": fleet.selector}, "spec": spec}
        )
        self.report("1.0.0")

    def boot(self, ready: bool = True) -> None:
        condition = {"type": "Ready", "status": str(ready)}
        status = {"conditions": [condition], "nodeInfo": {"bootID": str(uuid.uuid4())}}
        self.api.patch(f"{self.path}/status", {"status": status})

    def report(self, driver: str, firmware: str = "7.0.0", vanished: bool = False) -> None:
        versions = {"driverVersion": driver, "firmwareVersion": firmware}
        taint = {"key": f"{DRIVER}/unhealthy", "value": "vanished", "effect": "NoSchedule"}
        device = {
            "name": "tt-0",
            "attributes": {name: {"version": version} for name, version in versions.items()},
            "taints": [taint] if vanished else [],
        }
        self.api.patch(self._slice, {"spec": {"devices": [device]}})

    def label(self, key: str, value: str | None = "true") -> None:
        self.api.patch(self.path, {"metadata": {"labels": {key: value}}})

    def annotate(self, key: str, value: str | None = "true") -> None:
        self.api.patch(self.path, {"metadata": {"annotations": {key: value}}})

    def approve(self) -> None:
        self.annotate("polydra.dev/upgrade")

    def cordon(self, on: bool = True) -> None:
        self.api.patch(self.path, {"spec": {"unschedulable": on or None}})

    @property
    def metadata(self) -> Object:
        return dict(self.api.get(self.path)["metadata"])

    @property
    def cordoned(self) -> bool:
        return bool(self.api.get(self.path)["spec"].get("unschedulable"))

    @property
    def progress(self) -> Object:
        return dict(json.loads(self.metadata.get("annotations", {}).get(PROGRESS, "{}")))

    def wait_for_phase(self, phase: str | None) -> Object:
        wait_until_equal(lambda: self.progress.get("phase"), phase)
        return self.progress

    def jobs(self) -> list[Object]:
        return [job for job in self.fleet.jobs() if node_of(job) == self.name]

    def next_job(self) -> Object:
        """Waits for one that this has not returned before."""
        job = wait_for(
            lambda: next(
                (j for j in self.jobs() if j["metadata"]["uid"] not in self._handled), None
            ),
            f"a Job on {self.name}",
        )
        self._handled.add(job["metadata"]["uid"])
        return job

    def install(self, driver: str, firmware: str = "7.0.0") -> Object:
        """Plays the next installer."""
        job = self.next_job()
        assert self.cordoned
        self.report(driver, firmware)
        self.fleet.end_job(job)
        return job


def node_of(job: Object) -> str:
    return str(job["spec"]["template"]["spec"]["nodeName"])


class Fleet:
    def __init__(self, controllers: Controllers) -> None:
        self._controllers, self.api = controllers, controllers.api
        self.namespace = namespace = controllers.namespace
        install_crd(self.api)
        self.selector = {"fleet": namespace}
        self.jobs_path = f"/apis/batch/v1/namespaces/{namespace}/jobs"
        self._ours = f"labelSelector=fleet={namespace}"

    def nodes(self, count: int) -> list[SyntheticNode]:
        return [SyntheticNode(self, f"{self.namespace}-{number:02}") for number in range(count)]

    def config(
        self,
        driver: Object | None = None,
        firmware: Object | None = None,
        backend: str = "tt",
        **policy: Any,
    ) -> Config:
        """By default, for the driver 2.0.0 on all of them, unasked."""
        rollout = {
            "backend": backend,
            "driver": {"version": "2.0.0", "image": "installer", **(driver or {})},
            "firmware": {"version": "8.0.0", "image": "flasher", **(firmware or {})},
            "upgradePolicy": {"autoUpgrade": True, "settleSeconds": 1, **policy},
        }
        return Config(
            self.api, "fleet", nodeSelector=self.selector, runAgent=False, rollout=rollout
        )

    def jobs(self) -> list[Object]:
        return list(self.api.get(self.jobs_path)["items"])

    def end_job(self, job: Object, failure: str = "") -> None:
        """As the Job controller would, given a failure's reason."""
        now = time.strftime("%FT%TZ", time.gmtime())
        kinds = ("FailureTarget", "Failed") if failure else ("SuccessCriteriaMet", "Complete")
        conditions = [
            {"type": k, "status": "True", "reason": failure, "message": failure} for k in kinds
        ]
        status = {
            "startTime": now,
            "completionTime": None if failure else now,
            "conditions": conditions,
        }
        self.api.patch(f"{self.jobs_path}/{job['metadata']['name']}/status", {"status": status})

    @contextmanager
    def history(self) -> Iterator[list[dict[str, Object]]]:
        """Every state that the nodes were in together, from a watch."""
        listed = self.api.get(f"{NODES}?{self._ours}")
        states = [{node["metadata"]["name"]: node for node in listed["items"]}]
        connection = self.api.connect()
        since = listed["metadata"]["resourceVersion"]
        connection.request("GET", f"{NODES}?{self._ours}&watch=true&resourceVersion={since}")
        stream = connection.getresponse()

        def follow() -> None:
            for line in stream:
                node = json.loads(line)["object"]
                states.append({**states[-1], node["metadata"]["name"]: node})
                if "last" in node["metadata"]["labels"]:
                    return

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        yield states
        self.api.patch(f"{NODES}/{min(states[0])}", {"metadata": {"labels": {"last": "true"}}})
        thread.join(30)
        assert not thread.is_alive()
        connection.close()

    def close(self) -> None:
        try:
            self._controllers.close()
        finally:
            for path in (CONFIGS, OUR_CLASSES, f"{NODES}?{self._ours}", f"{SLICES}?{self._ours}"):
                self.api.delete(path)
