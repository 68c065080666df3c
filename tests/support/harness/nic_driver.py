"""A stand-in for DraNet. It publishes NICs under DraNet's attribute names, and configures none."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from .api import SLICES, Object
from .build import dra, registration
from .node import Node
from .waiting import wait_for

DRANET = "dra.net"


def nic(address: str, pcie_root: str, numa_node: int) -> Object:
    """As DraNet 1.4.0 describes one."""
    return {
        "name": "pci-" + address.replace(":", "-").replace(".", "-"),
        "attributes": {
            "dra.net/pciAddress": {"string": address},
            "dra.net/numaNode": {"int": numa_node},
            "resource.kubernetes.io/pcieRoot": {"string": pcie_root},
        },
    }


def _method(answer: Any, request: Any) -> Any:
    return grpc.unary_unary_rpc_method_handler(
        lambda message, _: answer(message).SerializeToString(), request.FromString
    )


def _succeeding(response: Any, result: Any) -> Any:
    return _method(
        lambda request: response(claims={claim.uid: result() for claim in request.claims}),
        dra.ClaimsRequest,
    )


class NicDriver:
    def __init__(self, node: Node, nics: list[Object]) -> None:
        self._node, self._statuses = node, list[Any]()
        self._socket = node.kubelet_dir / f"plugins_registry/{DRANET}-reg.sock"
        info = registration.PluginInfo(
            type="DRAPlugin", name=DRANET, supported_versions=["v1.DRAPlugin"]
        )
        services = {
            "pluginregistration.Registration": {
                "GetInfo": _method(lambda _: info, registration.Empty),
                "NotifyRegistrationStatus": _method(self._note, registration.RegistrationStatus),
            },
            "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
                "NodePrepareResources": _succeeding(dra.PrepareResponse, dra.PrepareResult),
                "NodeUnprepareResources": _succeeding(dra.UnprepareResponse, dra.UnprepareResult),
            },
        }
        handlers = [grpc.method_handlers_generic_handler(*one) for one in services.items()]
        self._server = grpc.server(ThreadPoolExecutor(2), handlers=handlers)
        self._server.add_insecure_port(f"unix:{self._socket}")
        self._server.start()
        status = wait_for(lambda: self._statuses, "the kubelet to register the NIC driver")[0]
        assert status.plugin_registered, status.error
        pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": DRANET, "nodeName": node.name, "pool": pool, "devices": nics}
        node.api.create(SLICES, {"metadata": {"name": DRANET}, "spec": spec})

    def _note(self, status: Any) -> Any:
        self._statuses.append(status)
        return registration.Empty()

    def publish(self, nics: list[Object]) -> None:
        self._node.api.patch(f"{SLICES}/{DRANET}", {"spec": {"devices": nics}})

    def stop(self) -> None:
        self._server.stop(None).wait()
        self._socket.unlink(missing_ok=True)
