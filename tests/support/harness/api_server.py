"""A real etcd and kube-apiserver on loopback. They need no root."""

import base64
import contextlib
import itertools
import json
import os
import random
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .api import Api, ApiError, Object
from .build import SOURCE
from .waiting import wait_for

OLDER_APIS = "resource.k8s.io/v1beta1=true,resource.k8s.io/v1beta2=true"


def documented_flags(*release: str) -> tuple[str, str]:
    """The gates and APIs of docs/kubernetes.md, by default for the API server on PATH."""
    command = [str(SOURCE / "tests/testbed/documented-flags"), *release]
    gates, apis = subprocess.check_output(command, text=True).splitlines()
    return gates, apis


def _own_ports() -> Iterator[int]:
    """Those of this pytest worker, all below the range of outgoing connections."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    ports = range(10_000 + worker, 32_000, workers)
    return itertools.cycle(random.sample(ports, len(ports)))


_PORTS = _own_ports()


def free_port() -> int:
    """A port that no other test or connection takes in the time before it is used."""
    while True:
        port = next(_PORTS)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def write_kubeconfig(path: Path, cluster: Object, user: Object) -> Path:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }
    path.write_text(json.dumps(config, indent=1))
    return path


def inline(path: Path) -> str:
    return base64.b64encode(path.read_bytes()).decode()


class Authority:
    """Issues certificates, each in one file together with its key."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self.certificate = directory / "ca.crt"
        self._request("/CN=test-ca", "-keyout", "ca.key", "-out", "ca.crt")

    def issue(self, name: str, group: str = "system:masters") -> Path:
        self._request(
            f"/CN={name}/O={group}",
            *("-keyout", f"{name}.key", "-out", f"{name}.crt", "-CA", "ca.crt", "-CAkey", "ca.key"),
            *("-addext", "subjectAltName=IP:127.0.0.1,DNS:api.test"),
            *("-addext", "basicConstraints=CA:false"),
        )
        pem = self.directory / f"{name}.pem"
        pem.write_text("".join(pem.with_suffix(part).read_text() for part in (".crt", ".key")))
        return pem

    def _request(self, subject: str, *arguments: str) -> None:
        command = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        subprocess.run(
            [*command.split(), "-subj", subject, *arguments],
            cwd=self.directory,
            check=True,
            capture_output=True,
        )


class ApiServer:
    def __init__(self, directory: Path, gates: str = "", apis: str = "") -> None:
        self.authority = Authority(directory)
        self.serving = self.authority.issue("server")
        admin = self.authority.issue("admin")
        self.token = "admin-token"
        (directory / "tokens.csv").write_text(f"{self.token},token-user,1,system:masters\n")
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.api = Api(
            write_kubeconfig(
                directory / "admin.conf",
                {"server": self.url, "certificate-authority-data": inline(directory / "ca.crt")},
                {
                    "client-certificate-data": inline(admin.with_suffix(".crt")),
                    "client-key-data": inline(admin.with_suffix(".key")),
                },
            )
        )
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        commands = [
            f"""etcd --data-dir etcd --unsafe-no-fsync --log-level error
            --listen-client-urls {clients} --advertise-client-urls {clients}
            --listen-peer-urls {peers} --initial-advertise-peer-urls {peers}
            --initial-cluster default={peers}""",
            f"""kube-apiserver --etcd-servers={clients} --feature-gates={gates}
            --runtime-config={apis} --bind-address=127.0.0.1 --secure-port={port}
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --service-cluster-ip-range=10.96.0.0/16 --authorization-mode=RBAC --allow-privileged
            --client-ca-file=ca.crt --token-auth-file=tokens.csv
            --tls-cert-file=server.crt --tls-private-key-file=server.key
            --service-account-issuer=https://api.test --service-account-key-file=server.crt
            --service-account-signing-key-file=server.key""",
        ]
        self._log = directory / "log"
        with self._log.open("w") as log:
            self._processes = [
                subprocess.Popen(command.split(), cwd=directory, stdout=log, stderr=log)
                for command in commands
            ]

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            if any(process.poll() is not None for process in self._processes):
                raise RuntimeError(f"the API server did not start: {self._log.read_text()[-3000:]}")
            try:
                self.api.request("GET", "/readyz")
                return self.api.find("/api/v1/namespaces/default") is not None
            except (OSError, ApiError):
                return False

        wait_for(ready, "the API server", timeout=120)

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
