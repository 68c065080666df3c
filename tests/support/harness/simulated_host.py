"""What every vendor's simulated machine needs."""

import argparse
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import relpath
from pathlib import Path
from typing import Protocol


class SimulatedHost:
    """Files and relative links in a directory that stands for a machine's root."""

    root: Path

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def _link(self, name: str, target: str) -> None:
        link = self.path(name)
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(relpath(self.path(target), link.parent))

    def _remove(self, name: str) -> None:
        path = self.path(name)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


class Device(Protocol):
    number: int
    beats: bool


class BeatingHost(SimulatedHost, ABC):
    """A host whose PCI devices have a heartbeat, which moves only within `beating()`.

    Methods name a device by its position. The host takes a PCI domain that is free, so that it can
    share a root with other hosts.
    """

    def _populate(self, devices: Sequence[Device]) -> None:
        self._devices = devices
        self._lock = threading.RLock()
        positions = range(len(devices))
        self.domain = 0
        while any(self._on_bus(position).exists() for position in positions):
            self.domain += 1
        # As on a real machine, the whole bus is there before the first node.
        for step in (self._plug, self._bind):
            for position in positions:
                step(position)

    def write(self, name: str, *lines: object) -> None:
        """Replaces the file all at once, as sysfs gives a value."""
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}")
        draft.write_text("".join(f"{line}\n" for line in lines))
        draft.rename(path)

    def address(self, position: int) -> str:
        return self.pci_dir(position).rpartition("/")[2]

    def beat(self) -> None:
        with self._lock:
            for position, device in enumerate(self._devices):
                if device.beats:
                    self._beat(position)

    @contextmanager
    def beating(self) -> Iterator[None]:
        """Heartbeats count at 10 Hz within this block."""
        done = threading.Event()

        def repeat() -> None:
            while not done.wait(0.1):
                self.beat()

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def stall(self, position: int) -> None:
        with self._lock:
            self._devices[position].beats = False

    def lose(self, position: int) -> None:
        """Takes the device off the bus."""
        self.unbind(position)
        self._on_bus(position).unlink(missing_ok=True)
        self._remove(self.pci_dir(position))

    def restore(self, position: int) -> None:
        """Undoes any fault."""
        with self._lock:
            self._devices[position].beats = True
            self._plug(position)
            self._bind(position)

    def renumber(self, numbers: dict[int, int]) -> None:
        """Gives the devices at these positions new node numbers: {0: 1, 1: 0} swaps two."""
        for position in numbers:
            self.lose(position)
        for position, number in numbers.items():
            self._devices[position].number = number
            self.restore(position)

    def _on_bus(self, position: int) -> Path:
        return self.path(f"sys/bus/pci/devices/{self.address(position)}")

    @abstractmethod
    def pci_dir(self, position: int) -> str: ...

    @abstractmethod
    def unbind(self, position: int) -> None: ...

    @abstractmethod
    def _beat(self, position: int) -> None: ...

    @abstractmethod
    def _plug(self, position: int) -> None: ...

    @abstractmethod
    def _bind(self, position: int) -> None: ...


def host_parser(description: str | None) -> argparse.ArgumentParser:
    """The command line of a module that builds a host, with its `root` argument."""

    def directory(text: str) -> Path:
        if Path(text).resolve() == Path("/"):
            raise argparse.ArgumentTypeError(
                "that would write to this machine's own /dev and /sys; name another directory"
            )
        return Path(text)

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("root", type=directory, help="the directory to build it in")
    return parser
