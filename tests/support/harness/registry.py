"""A real OCI registry, without TLS."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .waiting import wait_for


@contextmanager
def serving_registry(address: str, directory: Path) -> Iterator[None]:
    (directory / "config.yml").write_text(
        f"version: 0.1\nhttp: {{addr: '{address}'}}\n"
        f"storage: {{filesystem: {{rootdirectory: {directory}}}}}\n"
    )

    def listens() -> bool:
        with socket.socket() as probe:
            host, port = address.split(":")
            return probe.connect_ex((host, int(port))) == 0

    with (directory / "log").open("w") as log:
        command = ["docker-registry", "serve", str(directory / "config.yml")]
        server = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        wait_for(listens, "the registry")
        yield
    finally:
        server.kill()
        server.wait()
