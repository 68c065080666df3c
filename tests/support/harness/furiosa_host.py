"""Builds a simulated FuriosaAI host in a directory, to be used as Polydra's host_root.

Device nodes are plain files and sysfs is a tree of files and relative links, so it takes no
privileges. Addresses, clocks and versions are those of two real servers. Root ports, most ids and
everything about RNGD+ are made up to match.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .simulated_host import BeatingHost, host_parser

CORES = 8
CORE_NODES = [f"pe{cores}" for cores in (*range(CORES), "0-1", "2-3", "4-5", "6-7", "0-3", "4-7")]
SHARED_NODES = [
    "mgmt",
    *(f"ch{channel}{remote}" for remote in ("", "r") for channel in range(8)),
    *("dmar", "bar0", "bar2", "bar4"),
]
PRODUCTS = {"rngd": 0x0001, "rngd-plus": 0x0002}
THERMAL_SLOWDOWN = 0x2
APP_POWER_CAP = 0x4


@dataclass
class Card:
    route: str  # From the root port down to the card.
    socket: int
    uuid: str
    number: int
    version: str = "2026.3.1, e28c5c0"
    hertz: int = 2_000_000_000
    throttle: int = 0
    watts_allowed: int = 300
    heartbeat: int = 812
    beats: bool = True
    busy_cores: tuple[int, ...] = ()


SERVERS = {
    "two-sockets": [
        Card("7a:01.0/7b:00.0/7c:04.0/81:00.0", 0, "41512C86-0703-4208-8C43-49444C4C4E40", 0),
        Card(
            "9a:01.0/9b:00.0/9c:00.0/9d:00.0",
            1,
            "41512C86-0703-4208-8C43-49444C4C4E43",
            1,
            hertz=1_700_000_000,
            throttle=APP_POWER_CAP,
            watts_allowed=225,
        ),
        Card("9a:01.0/9b:00.0/9c:01.0/9e:00.0", 1, "41512C86-0703-4208-8C43-49444C4C4E46", 2),
        Card("e0:01.0/e1:00.0/e2:01.0/e4:00.0", 1, "41512C86-0703-4208-8C43-49444C4C4E49", 3),
    ],
    "one-socket": [
        Card(route, 0, uuid, number, version="2025.4.0~dev2, 0e9e56a")
        for number, route, uuid in (
            (0, "16:01.0/17:00.0", "09512C86-0709-4404-8943-414B404A4F44"),
            (1, "42:01.0/43:00.0", "B65D0C77-7333-4D90-AC82-3E22EE5F88EE"),
        )
    ],
    "eight-cards": [
        Card(
            f"{i // 2 + 2}0:01.0/{i // 2 + 2}1:00.0/{i // 2 + 2}2:0{i % 2}.0/"
            f"{i // 2 + 2}{9 + i % 2:x}:00.0",
            i // 4,
            f"7C512C86-0703-4208-8C43-49444C4C4E0{i}",
            i,
        )
        for i in range(8)
    ],
}


class FuriosaHost(BeatingHost):
    """One of SERVERS, or its first `count` cards. Methods name a card by its position in `cards`.

    Its heartbeats count faster than a real card's, which count once a second.
    """

    def __init__(
        self,
        root: Path | str,
        server: str = "two-sockets",
        count: int | None = None,
        *,
        product: str = "rngd",
    ) -> None:
        self.root = Path(root)
        self.pci_device = PRODUCTS[product]
        self.cards = [replace(card) for card in SERVERS[server][:count]]
        for socket in {card.socket for card in self.cards}:
            cpu = f"sys/devices/system/cpu/cpu{32 * socket}"
            self.write(f"{cpu}/topology/physical_package_id", socket)
        self._populate(self.cards)

    def nodes(self, position: int) -> list[str]:
        number = self.cards[position].number
        return [f"/dev/rngd/npu{number}{suffix}" for suffix in SHARED_NODES + CORE_NODES]

    def pci_dir(self, position: int) -> str:
        route = [f"{self.domain:04x}:{hop}" for hop in self.cards[position].route.split("/")]
        return "/".join([f"sys/devices/pci{route[0][:7]}", *route])

    def class_dir(self, position: int, suffix: str = "mgmt") -> str:
        return f"sys/devices/virtual/rngd_mgmt/rngd!npu{self.cards[position].number}{suffix}"

    def occupy(self, position: int, cores: Iterable[int]) -> None:
        """These cores each use a GiB, and spend three cycles in four on tasks as the card beats."""
        busy = self.cards[position].busy_cores = tuple(cores)
        for core in busy:
            self.write(
                f"{self.class_dir(position, f'pe{core}')}/alloc_status",
                *("dram_capacity: 0x170000000", "dram_usage: 0x40000000"),
                *("shared_capacity: 0xc000000", "shared_usage: 0x0"),
            )
        self._count_cycles(position)
        occupancy = [int(core in busy) for core in range(CORES)]
        self.write(f"{self.class_dir(position)}/pe_occupancy", *occupancy)

    def kill(self, position: int) -> None:
        """The driver calls it dead, and no longer gives what it has to ask the card for."""
        self.stall(position)
        self.write(f"{self.class_dir(position)}/device_state", 1)
        for name in ("device_uuid", "device_sn", "fw_version"):
            self.write(f"{self.class_dir(position)}/{name}")

    def throttle(self, position: int, reasons: int) -> None:
        text = f"Throttle reason = {reasons:#010x}"
        self.write(f"{self.class_dir(position)}/throttle_reason", text)

    def remove_node(self, position: int, suffix: str = "mgmt") -> None:
        self._remove(f"dev/rngd/npu{self.cards[position].number}{suffix}")

    def unbind(self, position: int) -> None:
        """What the vendor's tools call disabling a card."""
        self.stall(position)
        for node in self.nodes(position):
            self._remove(node)
        for directory in self._class_dirs(position):
            self._remove(f"sys/class/rngd_mgmt/{Path(directory).name}")
            self._remove(directory)
        self._remove(f"sys/bus/pci/drivers/furiosa_rngd/{self.address(position)}")
        for name in ("driver", "hwmon"):
            self._remove(f"{self.pci_dir(position)}/{name}")

    def replace(self, position: int, uuid: str) -> None:
        """Puts another card in this slot."""
        self.lose(position)
        self.cards[position].uuid = uuid
        self.restore(position)

    def _beat(self, position: int) -> None:
        self.cards[position].heartbeat += 1
        self.write(f"{self.class_dir(position)}/heartbeat", self.cards[position].heartbeat)
        self._count_cycles(position)

    def _count_cycles(self, position: int) -> None:
        card = self.cards[position]
        cycles = card.heartbeat * card.hertz // 10
        for core in card.busy_cores:
            counts = (f"CycleCount: {cycles:#x}", f"TaskCycleCount: {cycles * 3 // 4:#x}")
            self.write(f"{self.class_dir(position, f'pe{core}')}/metrics", *counts)

    def _class_dirs(self, position: int) -> list[str]:
        return [self.class_dir(position, suffix) for suffix in (*CORE_NODES[:CORES], "mgmt")]

    def _plug(self, position: int) -> None:
        socket = self.cards[position].socket
        for name, value in {
            "vendor": "0x1ed2",
            "device": f"{self.pci_device:#06x}",
            "subsystem_vendor": "0x1ed2",
            "subsystem_device": f"{self.pci_device:#06x}",
            "class": "0x120000",
            "revision": "0x01",
            "numa_node": socket,
            "local_cpus": "ffffffff,00000000" if socket else "00000000,ffffffff",
            "current_link_speed": "32.0 GT/s PCIe",
            "current_link_width": 16,
        }.items():
            self.write(f"{self.pci_dir(position)}/{name}", value)
        self._link(f"sys/bus/pci/devices/{self.address(position)}", self.pci_dir(position))

    def _bind(self, position: int) -> None:
        card, pci = self.cards[position], self.pci_dir(position)
        mgmt = self.class_dir(position)
        self._link(f"sys/bus/pci/drivers/furiosa_rngd/{self.address(position)}", pci)
        self._link(f"{pci}/driver", "sys/bus/pci/drivers/furiosa_rngd")
        for name, value in {
            "name": f"rngd{card.number}",
            "temp1_label": "PEAK",
            "temp1_input": 41340,
            "temp10_label": "AMBIENT",
            "temp10_input": 30200,
            "power1_label": "RMS_TOTAL",
            "power1_average": 37440000,
            "power1_max": card.watts_allowed * 1_000_000,
        }.items():
            self.write(f"{pci}/hwmon/hwmon0/{name}", value)
        for name, value in {
            "busname": self.address(position),
            "dev": f"{235 + card.number}:0",
            "device_uuid": card.uuid,
            "device_sn": f"TEST0236FH505KRE{position}",
            "version": card.version,
            "fw_version": "2026.2.2, c96cc0d",
            "heartbeat": card.heartbeat,
            "npu_governor": "performance",
            "device_state": 0,
        }.items():
            self.write(f"{mgmt}/{name}", value)
        self.write(f"{mgmt}/pe_occupancy", *[0] * CORES)
        self.write(f"{mgmt}/npu_clocks", *[card.hertz] * CORES)
        self.throttle(position, card.throttle)
        for directory in self._class_dirs(position):
            for name in ("metrics", "alloc_status") if directory != mgmt else ():
                self.write(f"{directory}/{name}")
            self._link(f"sys/class/rngd_mgmt/{Path(directory).name}", directory)
        self.path("dev/rngd").mkdir(parents=True, exist_ok=True)
        for node in map(self.path, reversed(self.nodes(position))):
            if not node.exists():
                node.touch()


def main() -> None:
    parser = host_parser(__doc__)
    parser.add_argument("--server", choices=SERVERS, default="two-sockets")
    parser.add_argument("--count", type=int, help="of cards, if not all of the server's")
    parser.add_argument("--product", choices=PRODUCTS, default="rngd")
    arguments = parser.parse_args()
    FuriosaHost(arguments.root, arguments.server, arguments.count, product=arguments.product)


if __name__ == "__main__":
    main()
