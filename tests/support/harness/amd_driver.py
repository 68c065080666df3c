"""Plays the part of amdgpu that plain files cannot: EPERM, and switching a compute mode."""

import errno
import socket
import threading
from pathlib import Path

from .amd_host import AmdHost
from .build import TEST_LIBRARIES


class AmdDriver:
    """Serves each program that is started with `environment`. See amd_driver_shim.c."""

    def __init__(self, host: AmdHost, path: Path) -> None:
        self.host = host
        self.environment = {
            "LD_PRELOAD": str(TEST_LIBRARIES / "amd_driver_shim.so"),
            "AMD_DRIVER_SOCKET": str(path),
        }
        self.busy: set[int] = set()  # The positions of the GPUs that a process uses.
        self.writes: list[tuple[int, str]] = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(str(path))
        self._socket.listen()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _serve(self) -> None:
        while True:
            try:
                connection = self._socket.accept()[0]
            except OSError:
                return
            with connection:
                address = Path(connection.recv(4096).decode()).parent.name
                mode = connection.recv(64).decode().strip().upper()
                connection.send(bytes([self._switch(address, mode)]))

    def _switch(self, address: str, mode: str) -> int:
        position = [self.host.address(i) for i in range(len(self.host.gpus))].index(address)
        self.writes.append((position, mode))
        if mode not in self.host.model.modes:
            return errno.EINVAL
        if position in self.busy:
            return errno.EBUSY
        self.host.set_mode(position, mode)
        return 0
