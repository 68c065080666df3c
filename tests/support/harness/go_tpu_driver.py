"""Stands in for Google's Go TPU driver on a host of four v6e chips: its files and its sockets."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import grpc
import yaml

from .api import CLAIMS, SLICES, Object
from .build import dra, registration
from .kubelet import Claim
from .node import Node
from .tpu_node import TPU

KIND = "k8s.tpu.google.com/tpu"
VARIABLES = {
    "TPU_SKIP_MDS_QUERY": "true",
    "TPU_ACCELERATOR_TYPE": "v6e-4",
    "TPU_TOPOLOGY": "2x2",
    "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1",
    "TPU_HOST_BOUNDS": "1,1,1",
    "TPU_WORKER_ID": "0",
    "TPU_WORKER_HOSTNAMES": "localhost",
}


def _with_checksum(version_1: Object) -> str:
    def text(checksum: int) -> str:
        return json.dumps({"checksum": checksum, "v1": version_1}, separators=(",", ":"))

    fnv = 2166136261
    for byte in f"([]uint8)[{' '.join(map(str, text(0).encode()))}]".encode():
        fnv = (fnv ^ byte) * 16777619 % 2**32
    return text(fnv)


def _nodes(device: str) -> list[Object]:
    paths = (f"/dev/vfio/{device}", "/dev/vfio/vfio")
    return [{"path": path, "hostPath": path, "permissions": "mrw"} for path in paths]


class GoTpuDriver:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.checkpoint: Path = node.kubelet_dir / "plugins" / TPU / "checkpoint.json"
        self._prepared: dict[str, list[Object]] = {}
        logs = node.root / "tpu_logs"
        for directory in (self.checkpoint.parent, node.cdi_dir, logs):
            directory.mkdir(parents=True, exist_ok=True)
        options = ["rw", "nosuid", "nodev", "bind"]
        mount = {"hostPath": str(logs), "containerPath": "/tmp/tpu_logs", "options": options}
        env = [f"{name}={value}" for name, value in VARIABLES.items()]
        self._write_spec("common", {"common": {"env": env, "mounts": [mount]}})

    def prepare(self, claim: Claim) -> list[Any]:
        """Writes the claim's spec and the checkpoint, and returns the kubelet's answer."""
        allocation = self.node.api.get(f"{CLAIMS}/{claim.name}")["status"]["allocation"]
        requests = {one["device"]: one["request"] for one in allocation["devices"]["results"]}
        edits = {
            f"{claim.uid}-{device}": {
                "env": [f"TPU_DEVICE_{device}_RESOURCE_CLAIM={claim.uid}"],
                "deviceNodes": _nodes(device),
            }
            for device in requests
        }
        self._write_spec(claim.uid, edits)
        self._prepared[claim.uid] = [
            {
                "Requests": [request],
                "PoolName": self.node.name,
                "DeviceName": device,
                "CDIDeviceIDs": [f"{KIND}=common", f"{KIND}={claim.uid}-{device}"],
                "ShareID": None,
                "Metadata": None,
                "ContainerEdits": {"deviceNodes": _nodes(device)},
            }
            for device, request in requests.items()
        ]
        self.checkpoint.write_text(_with_checksum({"preparedClaims": self._prepared}))
        return [
            dra.Device(
                request_names=one["Requests"],
                pool_name=one["PoolName"],
                device_name=one["DeviceName"],
                cdi_device_ids=one["CDIDeviceIDs"],
            )
            for one in self._prepared[claim.uid]
        ]

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Publishes the chips and answers the kubelet. Its files and its slice stay behind."""
        endpoint = self.checkpoint.with_name("dra.sock")
        info = registration.PluginInfo(
            type="DRAPlugin", name=TPU, endpoint=str(endpoint), supported_versions=["v1.DRAPlugin"]
        )
        server = grpc.server(ThreadPoolExecutor(2))
        services: dict[str, Object] = {
            "pluginregistration.Registration": {
                "GetInfo": lambda _: info,
                "NotifyRegistrationStatus": lambda _: self._publish(),
            },
            "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {"NodePrepareResources": self._answer},
        }
        for service, methods in services.items():
            handlers = {
                name: grpc.unary_unary_rpc_method_handler(
                    lambda request, _, method=method: method(request).SerializeToString()
                )
                for name, method in methods.items()
            }
            server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service, handlers)]
            )
        for socket in (endpoint, self.node.kubelet_dir / "plugins_registry" / f"{TPU}-reg.sock"):
            server.add_insecure_port(f"unix:{socket}")
        server.start()
        try:
            yield
        finally:
            server.stop(None).wait()

    def _answer(self, request: bytes) -> Any:
        results = {
            one.uid: dra.PrepareResult(devices=self.prepare(Claim(one.uid, one.name)))
            for one in dra.ClaimsRequest.FromString(request).claims
        }
        # A kubelet that reports health names a device by its first id, and cannot update the
        # status of a pod whose devices share a name.
        for result in results.values():
            for device in result.devices:
                device.cdi_device_ids.sort(key=lambda one: one.endswith("=common"))
        return dra.PrepareResponse(claims=results)

    def _publish(self) -> Any:
        spec = {
            "driver": TPU,
            "nodeName": self.node.name,
            "pool": {"name": self.node.name, "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": str(i), "attributes": {"index": {"int": i}}} for i in range(4)],
        }
        if not self.node.slices(TPU):
            self.node.api.create(SLICES, {"metadata": {"generateName": "go-"}, "spec": spec})
        return registration.Empty()

    def _write_spec(self, suffix: str, edits: Object) -> None:
        devices = [{"name": name, "containerEdits": one} for name, one in edits.items()]
        spec = {"cdiVersion": "0.5.0", "kind": KIND, "devices": devices}
        path = self.node.cdi_dir / f"k8s.tpu.google.com-tpu_{suffix}.yaml"
        path.write_text("---\n" + yaml.safe_dump(spec))
