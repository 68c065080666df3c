"""One run of a program of ours that serves probes and metrics."""

import http.client
import os
import re
import ssl
import subprocess
from pathlib import Path

from .api_server import free_port
from .build import SOURCE
from .waiting import wait_for

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|runtime error:")


def clean_environment(extra: dict[str, str]) -> dict[str, str]:
    """Nothing of the caller's, which could name a real cluster or metadata server."""
    return {
        "PATH": os.environ["PATH"],
        # Backends are crashed on purpose, and libraries are preloaded ahead of the sanitizer's.
        "ASAN_OPTIONS": "handle_segv=0:verify_asan_link_order=0",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TSAN_OPTIONS": f"handle_segv=0:suppressions={SOURCE}/tests/tsan.supp",
        **extra,
    }


class Program:
    def __init__(self, command: list[str], environment: dict[str, str], log: Path) -> None:
        self.port = free_port()
        self.tls: ssl.SSLContext | None = None
        self._log = log
        self._killed = False
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command[:2], f"--metrics-listen=127.0.0.1:{self.port}", *command[2:]],
                env=clean_environment(environment),
                cwd=log.parent,
                stdout=output,
                stderr=output,
            )

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def wait_for_log(self, pattern: str, count: int = 1, timeout: float = 30) -> None:
        def logged() -> bool:
            running = self.process.poll() is None
            found = len(re.findall(pattern, self.log)) >= count
            assert found or running, f"it ended with {self.process.returncode}: {self.log}"
            return found

        wait_for(logged, f"the log to say {pattern!r}", timeout)

    def probe(self, path: str, token: str = "") -> tuple[int, str]:
        connection = (
            http.client.HTTPSConnection("127.0.0.1", self.port, timeout=10, context=self.tls)
            if self.tls
            else http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        )
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metric(self, name: str, **labels: str) -> list[float]:
        """The values of the series that have these labels."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.probe("/metrics")[1], re.MULTILINE)
        return [
            float(value)
            for found, value in series
            if all(re.search(f'[{{,]{k}="{re.escape(v)}"', found) for k, v in labels.items())
        ]

    def peak_memory(self) -> int:
        """The most bytes that have been resident at once."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])

    def wait_until_ready(self) -> None:
        wait_for(lambda: self.probe("/readyz")[0] == 200, "it to be ready")

    def kill(self) -> None:
        self._killed = True
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """Fails unless it ends well, with no word from a sanitizer."""
        self.process.terminate()
        status = self.process.wait(timeout=40)
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert self._killed or status == 0, f"exit status {status}\n{self.log}"
