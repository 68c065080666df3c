"""A disk whose write cache is lost with the power, served to qemu over NBD.

Killing qemu would not do: what it has written to a file survives in the host's page cache, whether
or not the guest ever flushed it.
"""

import contextlib
import random
import socket
import struct
import subprocess
import threading
from io import BufferedRWPair
from pathlib import Path

SIZE = 64 << 20
# The physical sector, which a disk writes either whole or not at all.
SECTOR = 4096
LONGEST_FLUSH = 0.03

READ, WRITE, DISCONNECT, FLUSH = range(4)
HAS_FLAGS_AND_FLUSH = 0b101
REQUEST = struct.Struct(">6xH8sQI")
REPLY = struct.pack(">II", 0x67446698, 0)


class VolatileDisk:
    """Holds an empty ext4 at first. A write is sure to last only once a flush has been answered."""

    def __init__(self, work: Path, seed: int) -> None:
        image = work / "empty.img"
        options = ["-qt", "ext4", "-b", "4096", "-E", "lazy_itable_init=0"]
        subprocess.run(["mke2fs", *options, image, f"{SIZE >> 20}M"], check=True)
        self.socket = work / "disk.sock"
        self._content = bytearray(image.read_bytes())
        # By offset: what a sector held at the last flush, and everything written to it since.
        self._versions: dict[int, list[bytearray]] = {}
        self._chance = random.Random(seed)
        self._cut = threading.Event()

    def power_on(self) -> None:
        self._cut.clear()
        self.socket.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.socket))
        self._listener.listen()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def cut_power(self) -> int:
        """Call it once qemu has ended. Returns how many sectors were in the cache.

        Each of those keeps any one of its versions, since a disk empties its cache in any order.
        """
        self._cut.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        cached, self._versions = self._versions, {}
        for offset, versions in cached.items():
            self._content[offset : offset + SECTOR] = self._chance.choice(versions)
        return len(cached)

    def _serve(self) -> None:
        # A qemu that is killed may leave in the middle of any message.
        with contextlib.suppress(OSError, struct.error):
            connection, _ = self._listener.accept()
            with connection, connection.makefile("rwb") as stream:
                _shake_hands(stream)
                while self._answer(stream):
                    stream.flush()

    def _answer(self, stream: BufferedRWPair) -> bool:
        command, cookie, offset, length = REQUEST.unpack(stream.read(REQUEST.size))
        if command == WRITE:
            self._write(offset, *struct.unpack(f"{length}s", stream.read(length)))
        elif command == FLUSH:
            # A flush takes time, so that a cut at a random moment often falls into one.
            if self._cut.wait(self._chance.uniform(0, LONGEST_FLUSH)):
                return False
            self._versions.clear()
        elif command != READ:
            assert command == DISCONNECT, f"NBD command {command} was not offered"
            return False
        stream.write(REPLY + cookie)
        if command == READ:
            stream.write(self._content[offset : offset + length])
        return True

    def _write(self, offset: int, data: bytes) -> None:
        sectors = range(offset - offset % SECTOR, offset + len(data), SECTOR)
        for start in sectors:
            self._versions.setdefault(start, [self._content[start : start + SECTOR]])
        self._content[offset : offset + len(data)] = data
        for start in sectors:
            self._versions[start].append(self._content[start : start + SECTOR])


def _shake_hands(stream: BufferedRWPair) -> None:
    """With no flags offered, the client's only option is the name of the export."""
    stream.write(b"NBDMAGIC" + b"IHAVEOPT" + bytes(2))
    stream.flush()
    (name_length,) = struct.unpack(">16xI", stream.read(20))
    stream.read(name_length)
    stream.write(struct.pack(">QH124x", SIZE, HAS_FLAGS_AND_FLUSH))
    stream.flush()
