"""Builds a simulated TPU host in a directory, to be used as Polydra's host_root.

Device nodes are plain files and sysfs is a tree of files and relative links, so it takes no
privileges. Its DMI names no cloud, so nothing that reads it looks for a metadata server.
"""

from dataclasses import dataclass
from pathlib import Path

from .simulated_host import SimulatedHost, host_parser

GOOGLE = 0x1AE0
GVNIC = 0x0042
UNSAFE_INTERRUPTS = "sys/module/vfio_iommu_type1/parameters/allow_unsafe_interrupts"
KERNEL_DEFAULTS = {
    "proc/sys/net/core/optmem_max": "20480",
    "proc/sys/net/core/somaxconn": "128",
    "proc/sys/net/ipv4/tcp_max_syn_backlog": "1024",
    "proc/sys/net/ipv4/tcp_mtu_probing": "0",
    "proc/sys/net/ipv4/tcp_no_metrics_save": "0",
    "proc/sys/net/ipv4/tcp_slow_start_after_idle": "1",
    "sys/module/tcp_cubic/parameters/hystart_detect": "3",
    UNSAFE_INTERRUPTS: "N",
}


@dataclass(frozen=True)
class Model:
    device: int
    subsystem: int = 0
    vfio: bool = True
    functions: int = 1


MODELS = {
    "v2": Model(0x0027, 0x004E, vfio=False),
    "v3": Model(0x0027, 0x004F, vfio=False),
    "v4": Model(0x005E, vfio=False),
    "v4lite": Model(0x0056, vfio=False),
    "v5e": Model(0x0063),
    "v5p": Model(0x0062),
    "v6e": Model(0x006F),
    "tpu7x": Model(0x0076, functions=2),
    # How many functions these two have is not published.
    "tpu8i": Model(0x0083, functions=2),
    "tpu8t": Model(0x007C),
}


@dataclass
class Function:
    address: str
    number: int  # Of its accel node or IOMMU group.
    numa_node: int
    model: Model
    vendor: int = GOOGLE

    @property
    def node(self) -> str:
        return f"/dev/vfio/{self.number}" if self.model.vfio else f"/dev/accel{self.number}"

    @property
    def driver(self) -> str:
        return "vfio-pci" if self.model.vfio else "accel"


class TpuHost(SimulatedHost):
    """A host with `count` chips, which methods name by their position on the bus.

    With `sysfs=False` there are only accel nodes, as when people fake a TPU in kind.
    `numa_nodes` gives each chip's; by default each half of the chips has its own.
    """

    def __init__(
        self,
        root: Path | str,
        chip: str | Model = "v6e",
        count: int = 4,
        *,
        first_number: int = 0,
        sysfs: bool = True,
        numa_nodes: list[int] | None = None,
    ) -> None:
        self.root = Path(root)
        self.model = MODELS[chip] if isinstance(chip, str) else chip
        self._sysfs = sysfs
        if not sysfs and self.model.vfio:
            raise ValueError("VFIO chips are found through sysfs; use v2, v3 or v4 without it")
        numa_nodes = numa_nodes or [2 * position // count for position in range(count)]
        self.chips = [
            [
                Function(
                    f"0000:00:{4 + position:02x}.{function}",
                    first_number + position * self.model.functions + function,
                    numa_nodes[position],
                    self.model,
                )
                for function in range(self.model.functions)
            ]
            for position in range(count)
        ]
        self._other_devices = 0
        self.path("dev").mkdir(parents=True, exist_ok=True)
        self.write("sys/class/dmi/id/product_name", "Simulated TPU host\n")
        for name, value in KERNEL_DEFAULTS.items():
            self.write(name, value + "\n")
        if self.model.vfio:
            self.write("dev/vfio/vfio", "")
        # As on a real machine, the whole bus is there before the first node.
        functions = [function for chip in self.chips for function in chip]
        for function in functions:
            self._plug(function)
        for function in functions:
            self._bind(function)

    def write(self, name: str, text: str) -> None:
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_bytes(text.encode())

    def read(self, name: str) -> str:
        return self.path(name).read_text().strip()

    def write_tpu_env(self, text: str) -> None:
        self.write("etc/tpu/tpu-env", text)

    def set_default_route(self, interface: str | None) -> None:
        """Shows a routing table, which the host otherwise lacks.

        The backend connects to port 8353 of the real interface of that name, so name one only in
        a network namespace of the test's own.
        """
        rows = ["Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT"]
        if interface:
            rows.append(f"{interface} 00000000 0100600A 0003 0 0 100 00000000 0 0 0")
        self.write("proc/net/route", "".join(row.replace(" ", "\t") + "\n" for row in rows))

    def rescan(self) -> None:
        """Changes /dev, so that the agent scans sooner than its next poll."""
        self.write("dev/other", "")
        self.path("dev/other").unlink()

    def address(self, position: int) -> str:
        return self.chips[position][0].address

    def nodes(self, position: int) -> list[str]:
        """The chip's nodes, as the simulated machine names them."""
        return [function.node for function in self.chips[position]]

    def remove_node(self, position: int) -> None:
        """Removes the chip's nodes and leaves sysfs alone."""
        for node in self.nodes(position):
            self.path(node).unlink(missing_ok=True)

    def unbind(self, position: int, *, keep_node: bool = False) -> None:
        """Unbinds the driver. A container's copy of /dev would keep the node."""
        if not keep_node:
            self.remove_node(position)
        for function in self.chips[position]:
            self._unbind(function)

    def lose(self, position: int, *, keep_node: bool = False) -> None:
        """Takes the chip off the bus."""
        self.unbind(position, keep_node=keep_node)
        for function in self.chips[position]:
            self._remove(f"sys/bus/pci/devices/{function.address}")
            self._remove(f"sys/kernel/iommu_groups/{function.number}")
            self._remove(self._directory(function))

    def fail_queries(self, position: int) -> None:
        """Leaves the chip on the bus, but with nothing to read in any of its attributes."""
        for function in self.chips[position]:
            for attribute in self.path(self._directory(function)).iterdir():
                if attribute.is_file():
                    attribute.write_text("")

    def restore(self, position: int) -> None:
        """Undoes any of the above, and resets the chip's error counts."""
        for function in self.chips[position]:
            self._plug(function)
        for function in self.chips[position]:
            self._bind(function)

    def renumber(self, numbers: dict[int, int]) -> None:
        """Gives the chips at these positions new node numbers: {0: 1, 1: 0} swaps two."""
        for position in numbers:
            self.lose(position)
        for position, number in numbers.items():
            for offset, function in enumerate(self.chips[position]):
                function.number = number + offset
            self.restore(position)

    def set_fatal_errors(self, position: int, count: int) -> None:
        self._write_errors(self.chips[position][0], "fatal", "FATAL", count)

    def set_status(self, position: int, status: str) -> None:
        """Sets what an accel driver says: ALIVE, LAMED, DEAD or DRIVER_EXITING."""
        self.write(f"{self._class_device(self.chips[position][0])}/status", status + "\n")

    def add_other_vfio_device(self, group: int, vendor: int = GOOGLE, device: int = GVNIC) -> None:
        """Adds a VFIO group that is no TPU."""
        address = f"0000:01:{self._other_devices:02x}.0"
        self._other_devices += 1
        function = Function(address, group, 0, Model(device), vendor)
        self._plug(function)
        self._bind(function)

    @staticmethod
    def _directory(function: Function) -> str:
        return f"sys/devices/pci{function.address[:7]}/{function.address}"

    def _class_device(self, function: Function) -> str:
        return f"{self._directory(function)}/accel/accel{function.number}"

    def _plug(self, function: Function) -> None:
        if not self._sysfs:
            return
        directory = self._directory(function)
        attributes = {
            "vendor": f"{function.vendor:#06x}",
            "device": f"{function.model.device:#06x}",
            "subsystem_vendor": f"{function.vendor:#06x}",
            "subsystem_device": f"{function.model.subsystem:#06x}",
            "class": "0xff0000",
            "revision": "0x00",
            "numa_node": str(function.numa_node),
        }
        for name, value in attributes.items():
            self.write(f"{directory}/{name}", value + "\n")
        for kind, total in (("fatal", "FATAL"), ("nonfatal", "NONFATAL"), ("correctable", "COR")):
            self._write_errors(function, kind, total, 0)
        if function.model.vfio:
            group = f"sys/kernel/iommu_groups/{function.number}"
            self._link(f"{group}/devices/{function.address}", directory)
            self._link(f"{directory}/iommu_group", group)
        self._link(f"sys/bus/pci/devices/{function.address}", directory)

    def _bind(self, function: Function) -> None:
        if self._sysfs:
            directory = self._directory(function)
            driver = f"sys/bus/pci/drivers/{function.driver}"
            self._link(f"{driver}/{function.address}", directory)
            self._link(f"{directory}/driver", driver)
            if not function.model.vfio:
                class_device = self._class_device(function)
                self.write(f"{class_device}/status", "ALIVE\n")
                self._link(f"{class_device}/device", directory)
                self._link(f"sys/class/accel/accel{function.number}", class_device)
        self.write(function.node, "")

    def _unbind(self, function: Function) -> None:
        self._remove(f"sys/bus/pci/drivers/{function.driver}/{function.address}")
        self._remove(f"{self._directory(function)}/driver")
        if not function.model.vfio:
            self._remove(f"sys/class/accel/accel{function.number}")
            self._remove(f"{self._directory(function)}/accel")

    def _write_errors(self, function: Function, kind: str, total: str, count: int) -> None:
        text = f"Undefined 0\nDLP {count}\nTOTAL_ERR_{total} {count}\n"
        self.write(f"{self._directory(function)}/aer_dev_{kind}", text)


def main() -> None:
    parser = host_parser(__doc__)
    parser.add_argument("--chip", choices=MODELS, default="v6e")
    parser.add_argument("--count", type=int, default=4)
    parser.add_argument("--first-number", type=int, default=0, help="of the first device node")
    arguments = parser.parse_args()
    TpuHost(arguments.root, arguments.chip, arguments.count, first_number=arguments.first_number)


if __name__ == "__main__":
    main()
