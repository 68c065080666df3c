"""What a kubelet does to a driver besides prepare and unprepare."""

import contextlib
import importlib
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
from harness.build import dra
from harness.kubelet import Claim
from harness.node import Node

pod_resources = importlib.import_module("pod_resources_pb2")


class PlayedKubelet:
    """Serves the list of pods at once; registers the driver and follows its health when told."""

    def __init__(self, node: Node, driver: str) -> None:
        self._node, self._driver = node, driver
        self._pod_list = b""
        for directory in ("pod-resources", "plugins_registry", "plugins"):
            (node.kubelet_dir / directory).mkdir(parents=True)
        self._server = grpc.server(ThreadPoolExecutor(1))
        methods = {"List": grpc.unary_unary_rpc_method_handler(lambda *_: self._pod_list)}
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler("v1.PodResourcesLister", methods)]
        )
        self._server.add_insecure_port(f"unix:{node.kubelet_dir}/pod-resources/kubelet.sock")
        self._server.start()

    def register(self) -> str:
        """The driver's socket."""
        self._kubelet = self._node.kubelet(self._driver)
        offered = self._kubelet.info.supported_versions
        for service in [name for name in offered if name.endswith(".DRAResourceHealth")][:1]:
            threading.Thread(target=self._follow_health, args=[service], daemon=True).start()
        return str(self._kubelet.info.endpoint)

    def _follow_health(self, service: str) -> None:
        with contextlib.suppress(grpc.RpcError):
            for _ in self._kubelet.channel.unary_stream(f"/{service}/NodeWatchResources")(b""):
                pass

    def hold(self, devices: dict[Claim, list[str]]) -> None:
        """From now on these claims are in use, each by a pod of its own name."""
        pods = pod_resources.PodList()
        for claim, names in devices.items():
            pod = pods.pods.add(name=claim.name, namespace=claim.namespace)
            claimed = [{"driver_name": self._driver, "device_name": name} for name in names]
            pod.containers.add(name="main").claims.add(claim_name=claim.name, devices=claimed)
        self._pod_list = pods.SerializeToString()
        answers = {
            claim: [dra.Device(pool_name=self._node.name, device_name=name) for name in names]
            for claim, names in devices.items()
        }
        self._node.write_kubelet_state(answers, self._driver)

    def close(self) -> None:
        self._server.stop(None).wait()
