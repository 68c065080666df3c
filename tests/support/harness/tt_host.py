"""Builds a simulated Tenstorrent host in a directory, to be used as Polydra's host_root.

Device nodes are plain files and sysfs is a tree of files and relative links, so it takes no
privileges. The p150a's readings are those of a real card, and the n300's serials and numbering are
from Tenstorrent's test data. The rest is made up to match.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

from .simulated_host import BeatingHost, host_parser

WORMHOLE = 0x401E
BLACKHOLE = 0xB140
RESET_MARKER = 0x40
N300_SERIALS = (0x010001461190302B, 0x0100014611903099, 0x01000146119030A7, 0x01000146119030AA)
N300_NUMBERS = (0, 1, 3, 2)


@dataclass(frozen=True)
class Board:
    device: int
    code: int
    functions: int = 1
    tray_buses: tuple[int, ...] = ()


BOARDS = {
    "n150": Board(WORMHOLE, 0x18),
    "n300": Board(WORMHOLE, 0x14),
    "p100a": Board(BLACKHOLE, 0x43),
    "p150a": Board(BLACKHOLE, 0x40),
    "p300a": Board(BLACKHOLE, 0x45, 2),
    "galaxy-wormhole": Board(WORMHOLE, 0x35, 32, (0xC0, 0x80, 0x00, 0x40)),
    "galaxy-blackhole": Board(BLACKHOLE, 0x47, 32, (0x00, 0x40, 0xC0, 0x80)),
}


@dataclass
class Chip:
    bus: int
    number: int
    serial: int
    asic_id: int
    numa_node: int
    heartbeat: int = 5470
    beats: bool = True


class TtHost(BeatingHost):
    """A host with `count` boards. Methods name a chip by its position in `chips`.

    On a Galaxy, position 8 is the first chip of tray 2. The chips take node numbers that are free.
    `iommu` is the type of the chips' IOMMU groups: "identity" with iommu=pt, None without an IOMMU.
    """

    def __init__(
        self, root: Path | str, board: str = "p150a", count: int = 1, iommu: str | None = "DMA-FQ"
    ) -> None:
        self.iommu = iommu
        self.root, self.card_type, self.board = Path(root), board, BOARDS[board]
        first = len(list(self.path("dev/tenstorrent").glob("[0-9]*")))
        self.chips = [self._make_chip(i, first, count) for i in range(count * self.board.functions)]
        self.write("sys/module/tenstorrent/version", "2.9.1-pre")
        for directory in ("dev/hugepages", "dev/hugepages-1G"):
            self.path(directory).mkdir(parents=True, exist_ok=True)
        self._populate(self.chips)

    def node(self, position: int) -> str:
        return f"/dev/tenstorrent/{self.chips[position].number}"

    def pci_dir(self, position: int) -> str:
        bus = self.chips[position].bus
        complex_ = f"{self.domain:04x}:{bus & 0xF0:02x}"
        port = f"{complex_}:{0x10 + bus % 16:02x}.1"
        return f"sys/devices/pci{complex_}/{port}/{self.domain:04x}:{bus:02x}:00.0"

    def class_dir(self, position: int) -> str:
        return f"{self.pci_dir(position)}/tenstorrent/tenstorrent!{self.chips[position].number}"

    def hang(self, position: int) -> None:
        """Every read succeeds, with all ones."""
        self.stall(position)
        ones = {"tt_serial": "F" * 16, "tt_asic_id": "F" * 16, "tt_card_type": "unknown"}
        for name in self._attributes(position):
            usual = "255.255.255.255" if name.endswith("_ver") else 0xFFFFFFFF
            self.write(f"{self.class_dir(position)}/{name}", ones.get(name, usual))
        self.set_temperature(position, 65535.999)

    def hold_in_reset(self, position: int) -> None:
        """Every read fails, though with EISDIR: no plain file gives the driver's ENODATA."""
        self.stall(position)
        self.set_reset_marker(position, True)
        for name in self._attributes(position):
            draft = self.path(f"{self.class_dir(position)}/.{name}")
            draft.symlink_to(".")
            draft.rename(draft.with_name(name))

    def fail_init(self, position: int) -> None:
        """Leaves the node, but no attributes and no sensors."""
        self.stall(position)
        self._remove(f"{self.pci_dir(position)}/hwmon")
        for name in self._attributes(position):
            self._remove(f"{self.class_dir(position)}/{name}")

    def set_temperature(self, position: int, celsius: float) -> None:
        self.write(f"{self.pci_dir(position)}/hwmon/hwmon4/temp1_input", round(celsius * 1000))

    def set_holders(self, position: int, *pids: int) -> None:
        """Who has the node open. One in another PID namespace shows as 0."""
        self.write(f"{self._proc_dir(position)}/pids", *pids)

    def reserve_hugepages(self, count: int) -> None:
        self.write("sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages", count)

    def leave_dma_buffers(self, position: int) -> set[str]:
        """Makes the files of all four channels as tt-umd does, and returns their names."""
        device = f"device_{self.chips[position].number}_"
        names = {f"{device}channel_{channel}_tenstorrent" for channel in (1, 2, 3)}
        names.add("tenstorrent" if self.chips[position].number == 0 else f"{device}tenstorrent")
        for name in names:
            self.path(f"dev/hugepages-1G/{name}").touch()
        return names

    def count_allocations(self, position: int, dram_bytes: int, version: int = 3) -> Path:
        """Writes the file in which tt-metal counts them, and returns it."""
        chip_id = self.chips[position].asic_id
        file = self.path(f"dev/shm/tt_device_{chip_id}_memory")
        file.parent.mkdir(exist_ok=True)
        header = struct.pack("IIQIQQIQ", version, 1, 2, 1, 0, chip_id, 0, dram_bytes)
        file.write_bytes(header.ljust(9000, b"\1"))
        return file

    def set_reset_marker(self, position: int, marked: bool) -> None:
        command = 0x06 | (RESET_MARKER if marked else 0)
        header = b"\x52\x1e" + self.board.device.to_bytes(2, "little") + bytes([command])
        self.path(f"{self.pci_dir(position)}/config").write_bytes(header.ljust(64, b"\0"))

    def remove_node(self, position: int) -> None:
        self._remove(self.node(position))

    def unbind(self, position: int) -> None:
        self.stall(position)
        self.remove_node(position)
        self._remove(self._by_id(position))
        self._remove(self._proc_dir(position))
        self._remove(f"sys/class/tenstorrent/tenstorrent!{self.chips[position].number}")
        self._remove(f"sys/bus/pci/drivers/tenstorrent/{self.address(position)}")
        for name in ("driver", "tenstorrent", "hwmon"):
            self._remove(f"{self.pci_dir(position)}/{name}")

    def replace(self, *positions: int) -> None:
        """Puts other chips of the same type in these slots."""
        for position in positions:
            self.lose(position)
        for position in positions:
            self.chips[position].serial += 0x10000
            self.chips[position].asic_id += 0x10000
            self.restore(position)

    def _beat(self, position: int) -> None:
        self.chips[position].heartbeat += 1
        self.write(f"{self.class_dir(position)}/tt_heartbeat", self.chips[position].heartbeat)

    def _make_chip(self, position: int, first: int, count: int) -> Chip:
        card, number = position // self.board.functions, first + position
        serial = self.board.code << 36 | 0x1_0000_0001 + first + card
        bus, numa_node = 0xC1 + position, -1
        if self.board.tray_buses:
            bus = self.board.tray_buses[position // 8] + position % 8 + 1
            numa_node = bus // 0x80
        if self.card_type == "n300" and count == len(N300_SERIALS):
            serial, number = N300_SERIALS[position], first + N300_NUMBERS[position]
        return Chip(bus, number, serial, 0x1122334455667788 + first + position, numa_node)

    def _attributes(self, position: int) -> dict[str, object]:
        chip = self.chips[position]
        own: dict[str, object] = {"tt_therm_trip_count": 0}
        if self.board.device == WORMHOLE:
            own = {"tt_arc_fw_ver": "2.36.0.0", "tt_eth_fw_ver": "7.2.0"}
        return {
            "tt_serial": f"{chip.serial:016X}",
            "tt_asic_id": f"{chip.asic_id:016X}",
            "tt_card_type": self.card_type,
            "tt_aiclk": 800,
            "tt_axiclk": 960,
            "tt_arcclk": 800,
            "tt_heartbeat": chip.heartbeat,
            "tt_fw_bundle_ver": "19.6.0.0",
            "tt_m3app_fw_ver": "0.22.0.0",
            **own,
        }

    def _sensors(self) -> dict[str, object]:
        wormhole = self.board.device == WORMHOLE
        sensors: dict[str, object] = {"name": "wormhole" if wormhole else "blackhole"}
        for channel, labels, value, limit in (
            ("temp1", ("asic_temp", "asic1_temp"), 51431, 90000),
            ("in0", ("vcore", "vcore1"), 740, 900),
            ("curr1", ("current", "current1"), 52000, 200000),
            ("power1", ("power", "power1"), 38000000, 150000000),
        ):
            sensors[f"{channel}_label"] = labels[wormhole]
            sensors[f"{channel}_max"] = limit
            sensors[f"{channel}_input"] = value
        return sensors if wormhole else {**sensors, "fan1_label": "fan_rpm", "fan1_input": 2000}

    def _proc_dir(self, position: int) -> str:
        return f"proc/driver/tenstorrent/{self.chips[position].number}"

    def _by_id(self, position: int) -> str:
        return f"dev/tenstorrent/by-id/{self._sensors()['name']}-{self.chips[position].asic_id:X}"

    def _plug(self, position: int) -> None:
        galaxy_width = 8 if position % 8 == 5 else 1
        for name, value in {
            "vendor": "0x1e52",
            "device": f"{self.board.device:#06x}",
            "subsystem_vendor": "0x1e52",
            "subsystem_device": f"{self.board.code:#06x}",
            "class": "0x120000",
            "revision": "0x00",
            "numa_node": self.chips[position].numa_node,
            "current_link_speed": "32.0 GT/s PCIe",
            "current_link_width": galaxy_width if self.board.tray_buses else 16,
        }.items():
            self.write(f"{self.pci_dir(position)}/{name}", value)
        if self.iommu:
            group = f"sys/kernel/iommu_groups/{(self.domain + 1) << 8 | self.chips[position].bus}"
            self.write(f"{group}/type", self.iommu)
            self._link(f"{self.pci_dir(position)}/iommu_group", group)
        self.set_reset_marker(position, False)
        self._link(f"sys/bus/pci/devices/{self.address(position)}", self.pci_dir(position))

    def _bind(self, position: int) -> None:
        pci, directory = self.pci_dir(position), self.class_dir(position)
        number = self.chips[position].number
        self._link(f"sys/bus/pci/drivers/tenstorrent/{self.address(position)}", pci)
        self._link(f"{pci}/driver", "sys/bus/pci/drivers/tenstorrent")
        self.write(f"{directory}/dev", f"510:{number}")
        for name, value in self._attributes(position).items():
            self.write(f"{directory}/{name}", value)
        for name, value in self._sensors().items():
            self.write(f"{pci}/hwmon/hwmon4/{name}", value)
        self._link(f"{directory}/device", pci)
        self._link(f"sys/class/tenstorrent/tenstorrent!{number}", directory)
        self.set_holders(position)
        self._link(self._by_id(position), self.node(position))
        if not self.path(self.node(position)).exists():
            self.path(self.node(position)).touch()


def main() -> None:
    parser = host_parser(__doc__)
    parser.add_argument("--board", choices=BOARDS, default="p150a")
    parser.add_argument("--count", type=int, default=1, help="of boards")
    arguments = parser.parse_args()
    TtHost(arguments.root, arguments.board, arguments.count)


if __name__ == "__main__":
    main()
