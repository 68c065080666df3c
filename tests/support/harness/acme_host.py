"""A machine with the chips that sdk/template serves."""

from pathlib import Path

from .simulated_host import SimulatedHost


class AcmeHost(SimulatedHost):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.path("dev").mkdir(parents=True, exist_ok=True)

    def plug(self, number: int, serial: str, address: str = "0000:04:00.0") -> None:
        self.write(number, serial=serial, model="a1", status="ok", celsius="40")
        self.path(f"sys/devices/pci0000:00/{address}").mkdir(parents=True, exist_ok=True)
        self._link(f"sys/class/acme/acme{number}/device", f"sys/devices/pci0000:00/{address}")
        self.path(f"dev/acme{number}").touch()

    def unplug(self, number: int) -> None:
        self._remove(f"dev/acme{number}")
        self._remove(f"sys/class/acme/acme{number}")

    def write(self, number: int, **files: str) -> None:
        directory = self.path(f"sys/class/acme/acme{number}")
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (directory / name).write_text(f"{text}\n")
