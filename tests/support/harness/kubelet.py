"""Plays the kubelet's side of a driver's sockets."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from .build import dra, registration


@dataclass(frozen=True)
class Claim:
    uid: str
    name: str
    namespace: str = "default"


class Refused(Exception):
    """The driver answered with an error for the claim."""


def open_channel(socket: Path | str) -> Any:
    # A pool of its own, or a restarted agent would meet the last channel's back-off.
    return grpc.insecure_channel(f"unix:{socket}", [("grpc.use_local_subchannel_pool", 1)])


def call(channel: Any, method: str, request: Any, response: Any, timeout: float = 45) -> Any:
    stub = channel.unary_unary(method, type(request).SerializeToString, response.FromString)
    return stub(request, timeout=timeout)


class Kubelet:
    """Registers the driver behind a registration socket, as the kubelet's plugin watcher does."""

    def __init__(self, socket: Path, version: str = "v1") -> None:
        self.version = version
        service, empty = "/pluginregistration.Registration", registration.Empty
        with open_channel(socket) as channel:
            self.info = call(channel, f"{service}/GetInfo", empty(), registration.PluginInfo)
            status = registration.RegistrationStatus(plugin_registered=True)
            call(channel, f"{service}/NotifyRegistrationStatus", status, empty)
        self.channel = open_channel(self.info.endpoint)

    def _ask(self, method: str, claims: tuple[Claim, ...], response: Any, timeout: float) -> Any:
        request = dra.ClaimsRequest(claims=[dra.Claim(**vars(claim)) for claim in claims])
        path = f"/k8s.io.kubelet.pkg.apis.dra.{self.version}.DRAPlugin/{method}"
        results = call(self.channel, path, request, response, timeout).claims
        assert set(results) == {claim.uid for claim in claims}
        return results

    def prepare_batch(self, *claims: Claim, timeout: float = 45) -> Any:
        """Results by UID."""
        return self._ask("NodePrepareResources", claims, dra.PrepareResponse, timeout)

    def prepare(self, claim: Claim, timeout: float = 45) -> list[Any]:
        """The claim's devices."""
        result = self.prepare_batch(claim, timeout=timeout)[claim.uid]
        if result.error:
            raise Refused(result.error)
        return list(result.devices)

    def can_prepare(self, claim: Claim) -> bool:
        return not self.prepare_batch(claim)[claim.uid].error

    def unprepare(self, *claims: Claim) -> None:
        results = self._ask("NodeUnprepareResources", claims, dra.UnprepareResponse, 45)
        for result in results.values():
            if result.error:
                raise Refused(result.error)

    def health(self, version: str = "v1") -> Iterator[dict[str, Any]]:
        """Each message of the stream, as its entries by device name."""
        watch = self.channel.unary_stream(
            f"/{version}.DRAResourceHealth/NodeWatchResources",
            dra.HealthRequest.SerializeToString,
            dra.HealthResponse.FromString,
        )
        for message in watch(dra.HealthRequest(), timeout=60):
            yield {entry.device.device_name: entry for entry in message.devices}
