"""Builds a simulated host with AMD Instinct GPUs in a directory, to be used as Polydra's host_root.

Device nodes are plain files and sysfs is a tree of files and relative links, so it takes no
privileges. The sizes are those of the products. Addresses, ids and readings are made up. What gives
EPERM on a real machine has no permissions here, which amd_driver.py turns into that error.
"""

from dataclasses import dataclass
from pathlib import Path

from .simulated_host import SimulatedHost, host_parser

MIB = 1 << 20
KFD = "sys/class/kfd/kfd/topology/nodes"
CPU_NODES = 2
GUARDED_IN_RESET = ("unique_id", "current_compute_partition", "current_memory_partition")


@dataclass(frozen=True)
class Model:
    pci_device: int
    product: str  # Empty if it has no such file.
    gfx_target: int
    compute_units: int
    mib: int
    xccs: int = 1
    modes: tuple[str, ...] = ()
    hive_size: int = 8
    can_switch: bool = True


MODELS = {
    "mi210": Model(0x740F, "AMD Instinct MI210", 90010, 104, 65520, hive_size=4),
    "mi300x": Model(
        0x74A1, "AMD Instinct MI300X OAM", 90402, 304, 196592, 8, ("SPX", "DPX", "QPX", "CPX")
    ),
    "mi300x-vf": Model(
        0x74B5, "", 90402, 304, 196592, 8, ("SPX", "DPX", "QPX", "CPX"), can_switch=False
    ),
    "mi308x": Model(0x74A2, "AMD Instinct MI308X OAM", 90402, 80, 196592, 4, ("SPX", "DPX", "CPX")),
}


@dataclass
class Gpu:
    unique_id: int
    number: int  # The order in which the kernel has found it.
    mode: str
    is_bound: bool = False


class AmdHost(SimulatedHost):
    """`count` GPUs of one of MODELS, on two NUMA nodes. Methods name a GPU by its position.

    It takes a PCI domain, cards and render nodes that are free, so that it can share a root with
    other hosts. `drm_limit` is the most DRM devices that the kernel has room for.
    """

    def __init__(
        self,
        root: Path | str,
        model: str = "mi300x",
        count: int = 8,
        *,
        mode: str = "SPX",
        memory_mode: str = "NPS1",
        driver_version: str | None = "6.12.12",
        xcp_separator: str = "_",
        drm_limit: int = 256,
    ) -> None:
        self.root = Path(root)
        self.model = MODELS[model]
        self.memory_mode, self._xcp_separator = memory_mode, xcp_separator
        self._drm_limit = drm_limit
        self.gpus = [Gpu(0xA1D0_5EED_0000_1000 + 0x100 * i, i, mode) for i in range(count)]
        self.domain = 0
        while any(self.path("sys/bus/pci/devices").glob(f"{self.domain:04x}:*")):
            self.domain += 1
        self._first_card = self._first_free("card", 0)
        self._first_render = self._first_free("renderD", 128)
        self.write("sys/module/amdgpu/srcversion", "5C1E0A7B3D9F2468ACE1357")
        if driver_version:
            self.write("sys/module/amdgpu/version", driver_version)
        self._link("sys/module/amdgpu/drivers/pci:amdgpu", "sys/bus/pci/drivers/amdgpu")
        for node in range(CPU_NODES):
            self._write_properties(f"{KFD}/{node}", cpu_cores_count=96, simd_count=0)
        self.write("dev/kfd")
        for position in range(count):
            self.restore(position)

    def write(self, name: str, *lines: object) -> None:
        """Replaces the file all at once, as sysfs gives a value."""
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path(".amd-draft")
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.rename(path)

    def address(self, position: int) -> str:
        return f"{self.domain:04x}:{self._bus(position):02x}:00.0"

    def pci_dir(self, position: int) -> str:
        root = f"{self.domain:04x}:{self._bus(position) - 1:02x}"
        return f"sys/devices/pci{root}/{root}:01.1/{self.address(position)}"

    def unique_id(self, position: int) -> str:
        return f"{self.gpus[position].unique_id:016x}"

    def name(self, position: int, partition: int = 0) -> str:
        return "gpu-{}-{}".format(*self._drm_numbers(position, partition))

    def nodes(self, position: int, partition: int = 0) -> set[str]:
        card, render = self._drm_numbers(position, partition)
        return {"/dev/kfd", f"/dev/dri/card{card}", f"/dev/dri/renderD{render}"}

    def kfd_dir(self, position: int, partition: int = 0) -> str:
        return f"{KFD}/{CPU_NODES + self._drm_index(position, partition)}"

    def partitions(self, position: int) -> list[int]:
        """Those of the GPU's present mode that the kernel has a DRM device for."""
        parts = self._parts(position)
        return [one for one in self._drm_devices(position) if one < parts]

    def set_mode(self, position: int, mode: str) -> None:
        """What a write to current_compute_partition does. /dev stays as it is."""
        self._remove_kfd_nodes(position)
        self.gpus[position].mode = mode
        self.write(f"{self.pci_dir(position)}/current_compute_partition", mode)
        self._add_kfd_nodes(position)

    def count_errors(self, position: int, block: str = "umc", **counts: int) -> None:
        """`counts` are the totals ue, ce and de."""
        kinds = ("ue", "ce", "de") if block == "umc" else ("ue", "ce")
        self.write(self._ras_file(position, block), *(f"{k}: {counts.get(k, 0)}" for k in kinds))

    def set_bad_pages(self, position: int, flags: str) -> None:
        """A page for each letter: R is retired, P pending, and F could not be retired."""
        lines = (f"{0x1000 + page:#010x} : 0x00001000 : {flag}" for page, flag in enumerate(flags))
        self.write(f"{self.pci_dir(position)}/ras/gpu_vram_bad_pages", *lines)

    def count_bus_errors(self, position: int, count: int) -> None:
        lines = (f"DLP {count}", f"TOTAL_ERR_FATAL {count}")
        self.write(f"{self.pci_dir(position)}/aer_dev_fatal", *lines)

    def begin_reset(self, position: int) -> None:
        """Until `restore`."""
        for name in GUARDED_IN_RESET:
            if (path := self.path(f"{self.pci_dir(position)}/{name}")).exists():
                path.chmod(0)
        for block in ("umc", "gfx"):
            self.write(self._ras_file(position, block), "Query currently inaccessible")

    def confine(self, position: int, *, allowed: int = 0) -> None:
        """Leaves only so many of the GPU's render nodes in the device cgroup, until `restore`."""
        for partition in self.partitions(position)[allowed:]:
            for file in self.path(self.kfd_dir(position, partition)).rglob("*"):
                if file.is_file():
                    file.chmod(0)

    def drop_kfd_nodes(self, position: int, *partitions: int) -> None:
        """As while the kernel rebuilds them, until `restore`."""
        for partition in partitions:
            self._remove(self.kfd_dir(position, partition))

    def unbind(self, position: int) -> None:
        if not self.gpus[position].is_bound:
            return
        self.gpus[position].is_bound = False
        pci = self.pci_dir(position)
        self._remove(f"{pci}/driver")
        self._remove(f"sys/bus/pci/drivers/amdgpu/{self.address(position)}")
        self._remove_kfd_nodes(position)
        for name in ("drm", "hwmon", "ras", *self._driver_files(position)):
            self._remove(f"{pci}/{name}")
        for partition in self._drm_devices(position):
            if partition:
                self._remove(self._drm_owner(position, partition))
            for node in self.nodes(position, partition) - {"/dev/kfd"}:
                self._remove(node)

    def lose(self, position: int) -> None:
        """Takes the GPU off the bus."""
        self._remove(f"sys/bus/pci/devices/{self.address(position)}")
        self.unbind(position)
        self._remove(self.pci_dir(position))

    def restore(self, position: int) -> None:
        """Undoes any fault, as a reboot would."""
        pci = self.pci_dir(position)
        for name, value in {
            "vendor": "0x1002",
            "device": f"{self.model.pci_device:#06x}",
            "class": "0x120000" if self.model.modes else "0x038000",
            "numa_node": position // 4 % CPU_NODES,
            **self._driver_files(position),
            **self._sensors(position),
        }.items():
            self.write(f"{pci}/{name}", value)
        self.count_bus_errors(position, 0)
        self.set_bad_pages(position, "")
        for block in ("umc", "gfx"):
            self.count_errors(position, block)
        self._add_kfd_nodes(position)
        for partition in self._drm_devices(position):
            card, render = self._drm_numbers(position, partition)
            for name, minor in ((f"card{card}", card), (f"renderD{render}", render)):
                self.write(f"{self._drm_owner(position, partition)}/drm/{name}/dev", f"226:{minor}")
                self.write(f"dev/dri/{name}")
        self.write(
            f"sys/kernel/debug/dri/{self._drm_numbers(position, 0)[0]}/amdgpu_gpu_recover", 0
        )
        self._link(f"sys/bus/pci/drivers/amdgpu/{self.address(position)}", pci)
        self._link(f"{pci}/driver", "sys/bus/pci/drivers/amdgpu")
        self._link(f"sys/bus/pci/devices/{self.address(position)}", pci)
        self.gpus[position].is_bound = True

    def renumber(self, numbers: dict[int, int]) -> None:
        """Gives the GPUs at these positions other nodes: {0: 1, 1: 0} swaps two."""
        for position in numbers:
            self.unbind(position)
        for position, number in numbers.items():
            self.gpus[position].number = number
            self.restore(position)

    def _first_free(self, prefix: str, lowest: int) -> int:
        taken = self.path("dev/dri").glob(f"{prefix}*")
        return max((int(node.name.removeprefix(prefix)) + 1 for node in taken), default=lowest)

    def _bus(self, position: int) -> int:
        return 0x05 + 0x10 * position

    def _parts(self, position: int) -> int:
        mode = self.gpus[position].mode
        return {"SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4, "CPX": self.model.xccs}[mode]

    def _drm_index(self, position: int, partition: int) -> int:
        return self.gpus[position].number * (8 if self.model.modes else 1) + partition

    def _drm_numbers(self, position: int, partition: int) -> tuple[int, int]:
        index = self._drm_index(position, partition)
        return self._first_card + index, self._first_render + index

    def _drm_devices(self, position: int) -> list[int]:
        """A GPU that can be split has eight, whatever its mode and its number of XCCs."""
        every = range(8 if self.model.modes else 1)
        return [one for one in every if self._drm_numbers(position, one)[0] < self._drm_limit]

    def _drm_owner(self, position: int, partition: int) -> str:
        if partition == 0:
            return self.pci_dir(position)
        number = 7 * self.gpus[position].number + partition - 1
        return f"sys/devices/platform/amdgpu_xcp{self._xcp_separator}{number}"

    def _ras_file(self, position: int, block: str) -> str:
        name = f"aca_{block}" if self.model.modes else f"{block}_err_count"
        return f"{self.pci_dir(position)}/ras/{name}"

    def _driver_files(self, position: int) -> dict[str, object]:
        files: dict[str, object] = {
            "unique_id": self.unique_id(position),
            "vbios_version": "113-TEST-102",
            "gpu_busy_percent": 35,
            "mem_busy_percent": 12,
            "mem_info_vram_used": 284 * MIB,
            "xgmi_error": 0,
        }
        if self.model.product:
            files["product_name"] = self.model.product
        if self.model.modes:
            if self.model.can_switch:
                files["available_compute_partition"] = ", ".join(self.model.modes)
            files |= {
                "available_memory_partition": "NPS1, NPS4",
                "current_compute_partition": self.gpus[position].mode,
                "current_memory_partition": self.memory_mode,
            }
        return files

    def _sensors(self, position: int) -> dict[str, object]:
        files: dict[str, object] = {
            "name": "amdgpu",
            "temp2_label": "junction",
            "temp2_input": 46000,
            "temp2_crit": 100000,
            "temp3_label": "mem",
            "temp3_input": 39000,
        }
        if self.model.modes:
            files |= {"power1_input": 141_000_000, "power1_cap": 750_000_000}
        else:
            files |= {"temp1_label": "edge", "temp1_input": 37000}
            files |= {"power1_average": 42_000_000, "power1_cap": 300_000_000}
        return {f"hwmon/hwmon{position}/{name}": value for name, value in files.items()}

    def _write_properties(self, directory: str, **values: int) -> None:
        self.write(f"{directory}/properties", *(f"{key} {value}" for key, value in values.items()))

    def _add_kfd_nodes(self, position: int) -> None:
        model, parts = self.model, self._parts(position)
        for partition in self.partitions(position):
            node = self.kfd_dir(position, partition)
            self._write_properties(f"{node}/mem_banks/0", size_in_bytes=model.mib * MIB // parts)
            self.write(f"{node}/mem_banks/0/used_memory", (partition + 1) * MIB)
            self._write_properties(
                node,
                cpu_cores_count=0,
                simd_count=4 * model.compute_units // parts,
                simd_per_cu=4,
                gfx_target_version=model.gfx_target,
                vendor_id=0x1002,
                device_id=model.pci_device,
                location_id=self._bus(position) << 8 | partition,
                domain=self.domain,
                drm_render_minor=self._drm_numbers(position, partition)[1],
                hive_id=0xF1BE_0000_0000_0001 + position // model.hive_size,
                local_mem_size=0,
                # As on the systems where a GPU's partitions do not have one id.
                unique_id=self.gpus[position].unique_id + partition,
                num_xcc=model.xccs // parts,
            )

    def _remove_kfd_nodes(self, position: int) -> None:
        for partition in self.partitions(position):
            self._remove(self.kfd_dir(position, partition))


def main() -> None:
    parser = host_parser(__doc__)
    parser.add_argument("--model", choices=MODELS, default="mi300x")
    parser.add_argument("--count", type=int, default=8, help="of GPUs")
    parser.add_argument("--mode", choices=("SPX", "DPX", "QPX", "CPX"), default="SPX")
    parser.add_argument("--memory-mode", choices=("NPS1", "NPS2", "NPS4"), default="NPS1")
    arguments = parser.parse_args()
    if arguments.mode not in ("SPX", *MODELS[arguments.model].modes):
        parser.error(f"the {arguments.model} has no mode {arguments.mode}")
    AmdHost(
        arguments.root,
        arguments.model,
        arguments.count,
        mode=arguments.mode,
        memory_mode=arguments.memory_mode,
    )


if __name__ == "__main__":
    main()
