"""install-tools without Kubernetes, Helm or micromamba, against releases on loopback."""

import functools
import hashlib
import io
import re
import shutil
import subprocess
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness.build import SOURCE

SCRIPT = SOURCE / "tests/setup/install-tools"
# Without apt and dpkg, so that nothing can be installed on the machine or fetched from elsewhere.
ON_PATH = """bash chmod curl dirname gzip head mkdir mktemp mv realpath rm sha256sum tar uname
    docker-registry etcd"""
KUBERNETES = "kube-apiserver kube-controller-manager kube-scheduler kubeadm kubectl kubelet"
ARCHITECTURE = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


def pinned(name):
    return re.search(rf"(?m)^{name}_version=(.*)", SCRIPT.read_text())[1]


def program(name):
    return f"#!/bin/sh\necho {name}\n".encode()


class Releases:
    """Laid out as the official hosts are. Only Helm's checksum file also has the file's name."""

    def __init__(self, root, url):
        self.root, self.url, self.installed = root, url, root / "tools/releases"
        self.files = {}
        directory = root / f"served/k8s/v{pinned('kubernetes')}/bin/linux/{ARCHITECTURE}"
        for name in KUBERNETES.split():
            self._publish(name, directory / name, program(name), ".sha256", "")
        archive, member = io.BytesIO(), tarfile.TarInfo(f"linux-{ARCHITECTURE}/helm")
        member.size = len(program("helm"))
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.addfile(member, io.BytesIO(program("helm")))
        path = root / f"served/helm/helm-v{pinned('helm')}-linux-{ARCHITECTURE}.tar.gz"
        self._publish("helm", path, archive.getvalue(), ".sha256sum", f"  {path.name}\n")
        (root / "bin").mkdir()
        for name in ON_PATH.split():
            assert shutil.which(name), f"{name} is missing; run this through tests/run"
            (root / "bin" / name).symlink_to(shutil.which(name))

    def _publish(self, name, path, content, suffix, rest):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        checksum = Path(f"{path}{suffix}")
        checksum.write_text(hashlib.sha256(content).hexdigest() + rest)
        self.files[name] = path, checksum

    def install(self, *purposes):
        environment = {
            "PATH": str(self.root / "bin"),
            "POLYDRA_TOOLS": str(self.root / "tools"),
            "KUBERNETES_BASE_URL": f"{self.url}/k8s",
            "HELM_BASE_URL": f"{self.url}/helm/",
        }
        return subprocess.run([SCRIPT, *purposes], env=environment, capture_output=True, text=True)

    def names(self):
        return sorted(path.name for path in self.installed.iterdir())


@pytest.fixture
def releases(root):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=root / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Releases(root, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_releases_are_downloaded_once_and_only_where_path_has_none(releases):
    (releases.root / "bin/kubectl").symlink_to("/bin/true")
    (releases.root / "bin/containerd").write_bytes(program("containerd v1.7.0"))
    (releases.root / "bin/containerd").chmod(0o755)
    done = releases.install("cluster", "chart")
    assert done.returncode == 0, done.stderr
    assert releases.names() == sorted({"helm", *KUBERNETES.split()} - {"kubectl"})
    for name in releases.names():
        assert subprocess.check_output([releases.installed / name], text=True) == f"{name}\n"
    shutil.rmtree(releases.root / "served")
    again = releases.install("cluster", "chart")
    assert (again.returncode, again.stdout) == (0, "")


@pytest.mark.parametrize(("purpose", "name"), [("api", "kube-apiserver"), ("chart", "helm")])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda _, checksum: checksum.write_text("0" * 64), f"but {'0' * 64} is published"),
        (lambda file, _: file.write_bytes(file.read_bytes()[:-1]), "so it was not installed"),
        (lambda _, checksum: checksum.write_text(""), "is not a SHA-256 checksum"),
        (lambda _, checksum: checksum.unlink(), "cannot download"),
        (lambda file, _: file.unlink(), "cannot download"),
    ],
    ids=["wrong-checksum", "truncated", "empty-checksum", "no-checksum", "no-file"],
)
def test_an_unverified_download_is_not_installed(releases, purpose, name, spoil, words):
    spoil(*releases.files[name])
    done = releases.install(purpose)
    assert done.returncode == 1
    assert words in done.stderr and f"Put {name} on PATH" in done.stderr
    assert releases.names() == []
