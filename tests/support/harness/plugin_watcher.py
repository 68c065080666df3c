"""Plays the kubelet's plugin watcher, without which no driver offers a device."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path

import grpc

from .kubelet import Kubelet


class PluginWatcher:
    """Registers each socket that appears in the directory, once."""

    def __init__(self, directory: Callable[[], Path]) -> None:
        self._directory = directory
        self._registered: set[tuple[Path, int]] = set()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _watch(self) -> None:
        while not self._stopped.wait(0.02):
            for socket in self._directory().glob("[!.]*-reg.sock"):
                with contextlib.suppress(OSError, grpc.RpcError):
                    self._register(socket)

    def _register(self, socket: Path) -> None:
        identity = (socket, socket.stat().st_mtime_ns)
        if identity not in self._registered:
            # Also if it fails: a socket is revealed only once it is served, so this one is dead.
            self._registered.add(identity)
            Kubelet(socket).channel.close()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
