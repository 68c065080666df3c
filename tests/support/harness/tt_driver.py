"""Stands where Tenstorrent's kernel driver would, so that a TtHost's chips can be reset."""

import errno
import os
import socket
import struct
import threading
import time
from collections.abc import Callable
from pathlib import Path

from .build import TEST_LIBRARIES
from .tt_host import TtHost

CALL = struct.Struct("Iii24s256s")  # As in tests/support/libraries/tt_driver_shim.c.
OPEN, DEVICE_INFO, RESET = 0, 0xFA00, 0xFA06
STEPS = {1: "link", 4: "reset", 6: "finish"}
SEQUENCE = ["open alone", "identify", "link", "reset", "open", "identify", "finish"]


class TtDriver:
    """Answers each program that is started with `environment`, as tt-kmd would.

    Unless told otherwise, a chip is back at once, and a finished reset cures any fault.
    """

    def __init__(self, host: TtHost, path: Path) -> None:
        self.host = host
        self.environment = {
            "LD_PRELOAD": str(TEST_LIBRARIES / "tt_driver_shim.so"),
            "TT_DRIVER_SOCKET": str(path),
        }
        self.calls: list[tuple[int, str]] = []
        self.times: dict[str, float] = {}
        # By call, a function of the chip's position, in place of the call's usual effect. It may
        # return an errno.
        self.during: dict[str, Callable[[int], int | None]] = {}
        self.failing: set[str] = set()  # Calls whose result says that they failed.
        self.identify_as: int | None = None
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(str(path))
        self._socket.listen()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def calls_on(self, position: int) -> list[str]:
        return [call for chip, call in self.calls if chip == position]

    def stay_in_reset(self) -> None:
        self.during["reset"] = self.host.hold_in_reset

    def _serve(self) -> None:
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return
            with connection:
                request, flags, _, argument, path = CALL.unpack(connection.recv(CALL.size))
                result, argument = self._answer(request, flags, argument, path.rstrip(b"\0"))
                connection.send(CALL.pack(request, flags, result, argument, path))

    def _answer(self, request: int, flags: int, argument: bytes, path: bytes) -> tuple[int, bytes]:
        position = [chip.number for chip in self.host.chips].index(int(os.path.basename(path)))
        room, step = struct.unpack_from("II", argument)
        needed = os.O_RDWR | os.O_APPEND | os.O_NONBLOCK | os.O_CLOEXEC
        if request == OPEN and flags & needed == needed:
            call = "open alone" if flags & os.O_EXCL else "open"
        elif request == DEVICE_INFO and room == 20:
            call, bus = "identify", self.identify_as or self.host.chips[position].bus
            argument = struct.pack("II8xH2xH2x", room, room, bus << 8, self.host.domain)
        elif request == RESET and room == 8 and step in STEPS:
            call = STEPS[step]
            argument = struct.pack("IIII", room, step, room, call in self.failing)
        else:
            return errno.EINVAL, argument
        result = self.during.get(call, lambda chip: self._act(call, chip))(position) or 0
        self.times[call] = time.monotonic()
        self.calls.append((position, call))
        return result, argument

    def _act(self, call: str, position: int) -> int:
        if call == "reset":
            self.host.set_reset_marker(position, False)
        elif call == "finish" and not self.failing & {"reset", "finish"}:
            self.host.restore(position)
        return 0
