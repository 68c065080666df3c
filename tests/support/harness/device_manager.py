"""Plays the kubelet's side of the device plugin API."""

import base64
import json
import queue
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from .build import device_plugin as api
from .kubelet import call, open_channel


class Plugin:
    def __init__(self, manager: "DeviceManager", request: Any) -> None:
        self.manager, self.request = manager, request
        self.channel = open_channel(manager.directory / request.endpoint)

    def _ask(self, method: str, request: Any, response: Any) -> Any:
        return call(self.channel, f"/v1beta1.DevicePlugin/{method}", request, response)

    def watch(self) -> Iterator[dict[str, Any]]:
        """Each message of the stream, as its devices by id."""
        method = self.channel.unary_stream(
            "/v1beta1.DevicePlugin/ListAndWatch",
            api.Empty.SerializeToString,
            api.DeviceList.FromString,
        )
        for message in method(api.Empty(), timeout=60):
            yield {device.id: device for device in message.devices}

    def health(self) -> dict[str, str]:
        return {name: device.health for name, device in next(self.watch()).items()}

    def prefer(self, size: int, available: list[str], *required: str) -> list[str]:
        wish = {"available": available, "required": required, "size": size}
        request = api.PreferenceRequest(containers=[wish])
        return sorted(
            self._ask("GetPreferredAllocation", request, api.DeviceSets).containers[0].ids
        )

    def allocate(self, *ids: str, pod: str = "") -> Any:
        """With a pod's UID, also notes the answer as the kubelet would."""
        request = api.DeviceSets(containers=[{"ids": ids}])
        answer = self._ask("Allocate", request, api.AllocateResponse).containers[0]
        if pod:
            self.manager.note(pod, self.request.resource_name, ids, answer)
        return answer

    def start(self, *ids: str) -> None:
        self._ask("PreStartContainer", api.DeviceSet(ids=ids), api.Empty)


class DeviceManager:
    def __init__(self, kubelet_dir: Path) -> None:
        self.directory, self.pods = kubelet_dir / "device-plugins", kubelet_dir / "pods"
        self.pod_resources = kubelet_dir / "pod-resources/kubelet.sock"
        for directory in (self.directory, self.pods, self.pod_resources.parent):
            directory.mkdir(parents=True)
        self.refusal = ""
        self.before_answering: Callable[[], object] = lambda: None
        self._entries: list[dict[str, Any]] = []
        self._registered: queue.Queue[Any] = queue.Queue()
        self._server: Any = None

    def start(self) -> None:
        """Like the kubelet, first deletes every socket."""
        self.stop()
        for socket in self.directory.glob("*.sock"):
            socket.unlink(missing_ok=True)
        handler = grpc.unary_unary_rpc_method_handler(
            self._register, api.RegisterRequest.FromString, api.Empty.SerializeToString
        )
        service = grpc.method_handlers_generic_handler(
            "v1beta1.Registration", {"Register": handler}
        )
        self._server = grpc.server(ThreadPoolExecutor(2), [service])
        self._server.add_insecure_port(f"unix:{self.directory}/kubelet.sock")
        self._server.add_insecure_port(f"unix:{self.pod_resources}")
        self._server.start()

    def stop(self) -> None:
        if self._server:
            self._server.stop(0).wait()
        self._server = None

    def _register(self, request: Any, context: Any) -> Any:
        if self.refusal:
            context.abort(grpc.StatusCode.UNKNOWN, self.refusal)
        self.before_answering()
        self._registered.put(request)
        return api.Empty()

    def next_plugin(self) -> Plugin:
        return Plugin(self, self._registered.get(timeout=30))

    def note(self, pod: str, resource: str, ids: tuple[str, ...], answer: Any) -> None:
        (self.pods / pod).mkdir(exist_ok=True)
        self._entries = [
            entry
            for entry in self._entries
            if entry["PodUID"] == pod or not set(entry["DeviceIDs"]["-1"]) & set(ids)
        ]
        kept = base64.b64encode(answer.SerializeToString()).decode()
        self._entries.append(
            {"PodUID": pod, "ResourceName": resource, "DeviceIDs": {"-1": ids}, "AllocResp": kept}
        )
        checkpoint = {"Data": {"PodDeviceEntries": self._entries}, "Checksum": 0}
        (self.directory / "kubelet_internal_checkpoint").write_text(json.dumps(checkpoint))

    def remove_pod(self, pod: str) -> None:
        shutil.rmtree(self.pods / pod)
