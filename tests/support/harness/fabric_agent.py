"""Stand-ins for Tenstorrent's fabric agent and fabric controller, on loopback.

They encode their answers by hand, from the vendor's field numbers, so that a wrong number in
Polydra's own .proto fails a test.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import grpc

from .protobuf import message
from .tt_host import TtHost

REMOTE = 1 << 32
# Of four n300 boards; chips 4 to 7 are the remote ones.
T3K_LINKS = ((0, 4), (1, 5), (2, 6), (3, 7), (0, 1), (2, 3), (0, 2), (1, 3), (4, 5), (6, 7))


@dataclass
class Asic:
    unique_id: int
    chip_id: int
    tray_id: int
    location: int = 0
    pci_address: str = ""  # A remote chip has none.
    memory: int = 12 << 30
    arch: str = "wormhole_b0"
    board_type: int = 4

    def encode(self) -> bytes:
        return message(
            (1, self.unique_id),
            (2, self.board_type),
            (3, self.tray_id),
            (4, self.location),
            (5, self.arch),
            (6, self.memory),
            (7, self.pci_address),
            (8, self.chip_id),
            (9, bool(self.pci_address)),
        )


@dataclass
class Topology:
    """Links and exits are pairs of unique ids, and each is a cable of two channels."""

    asics: list[Asic] = field(default_factory=list)
    links: list[tuple[int, int]] = field(default_factory=list)
    exits: list[tuple[int, int]] = field(default_factory=list)
    error: str = ""
    discovered: bool = True
    from_sysfs: bool = False
    revision_c: bool = False

    def encode(self) -> bytes:
        channels = [
            (kind, message((1, own), (2, channel), (3, peer), (4, channel)))
            for kind, cables in ((2, self.links), (3, self.exits))
            for index, (own, peer) in enumerate(cables)
            for channel in (2 * index, 2 * index + 1)
        ]
        asics = [(1, asic.encode()) for asic in self.asics]
        quirks = message((1, self.revision_c))
        host = message(*asics, *channels, (4, quirks), (5, 1 + self.from_sysfs), (6, self.error))
        return message((1, not self.discovered), (2, host), (3, "arch: {}\n"))


def t3k(host: TtHost) -> Topology:
    """Of TtHost(root, "n300", 4), cabled as in Tenstorrent's test data."""
    ids = [0x2_0000_0000 + (chip.serial & 0xFFFF_FFFF) + 0x5000_0000 for chip in host.chips]
    asics = [Asic(ids[i], i, i + 1, 0, host.address(i)) for i in range(4)]
    asics += [Asic(ids[i] + REMOTE, i + 4, i + 1, 1) for i in range(4)]
    return Topology(asics, [(asics[a].unique_id, asics[b].unique_id) for a, b in T3K_LINKS])


def galaxy_revision_c(host: TtHost, first_location: int = 1) -> Topology:
    """Of TtHost(root, "galaxy-blackhole"). A chip's id is its position."""
    grid = [
        [8, 9, 10, 11, 27, 26, 25, 24],
        [12, 13, 14, 15, 31, 30, 29, 28],
        [4, 5, 6, 7, 23, 22, 21, 20],
        [0, 1, 2, 3, 19, 18, 17, 16],
    ]
    ids = [chip.asic_id for chip in host.chips]
    kind = (32 << 30, "blackhole", 10)
    asics = [
        Asic(ids[i], i, i // 8 + 1, i % 8 + first_location, host.address(i), *kind)
        for i in range(32)
    ]
    lines = [*grid, *zip(*grid, strict=True)]
    links = [(ids[a], ids[b]) for line in lines for a, b in pairwise(line)]
    return Topology(asics, links, revision_c=True)


class FabricController:
    """Knows rings of hosts by name. The first two hosts of a ring are a pod."""

    def __init__(self, rings: dict[str, list[str]]) -> None:
        self.questions: list[bytes] = []
        fields = []
        for name, hosts in rings.items():
            for i, host in enumerate(hosts):
                linked = [(5, other) for other in {hosts[i - 1], hosts[(i + 1) % len(hosts)]}]
                place = message((1, "Hall 1"), (2, "a"), (3, "12"), (4, str(i)))
                fields.append((1, message((1, host), (3, 8), *linked, (9, 3), (10, place))))
            members = [(1, host) for host in hosts]
            pod = message(*members[:2], (2, "pod_0"))
            fields.append((3, message(*members, (2, name), (3, pod))))
        self._answer = message(*fields)
        service = grpc.method_handlers_generic_handler(
            "fabricmanager.orchestrator.FabricManagerService",
            {"QueryTopologySummary": grpc.unary_unary_rpc_method_handler(self._query)},
        )
        self._server = grpc.server(ThreadPoolExecutor(2), handlers=[service])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def stop(self) -> None:
        self._server.stop(None).wait()

    def _query(self, request: bytes, _context: Any) -> bytes:
        self.questions.append(request)
        return self._answer


class FabricAgent:
    """With `watches=False` it offers only GetTopology."""

    def __init__(self, topology: Topology, *, watches: bool = True) -> None:
        self.calls = 0
        self.port = 0
        self._watches = watches
        self._answer = topology.encode()
        self._changed = threading.Condition()
        self.start()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def start(self) -> None:
        """After a stop, on the same port."""
        methods = {"GetTopology": grpc.unary_unary_rpc_method_handler(self._get)}
        if self._watches:
            methods["WatchTopology"] = grpc.unary_stream_rpc_method_handler(self._watch)
        service = grpc.method_handlers_generic_handler("fabricmanager.agent.AgentService", methods)
        self._server = grpc.server(ThreadPoolExecutor(4), handlers=[service])
        self.port = self._server.add_insecure_port(self.address)
        self._server.start()

    def stop(self) -> None:
        self._server.stop(None).wait()

    def announce(self, topology: Topology) -> None:
        with self._changed:
            self._answer = topology.encode()
            self._changed.notify_all()

    def _get(self, _request: bytes, _context: Any) -> bytes:
        self.calls += 1
        return self._answer

    def _watch(self, _request: bytes, context: Any) -> Iterator[bytes]:
        self.calls += 1
        sent, version = b"", 0
        while context.is_active():
            with self._changed:
                if self._answer == sent:
                    self._changed.wait(0.1)
                    continue
                sent, version = self._answer, version + 1
            yield sent + message((4, version))
