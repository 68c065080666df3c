"""Images with glibc's loader and ldconfig, in which a program opens libraries as CUDA's do."""

import json
import re
import shutil
import subprocess
import tarfile
from hashlib import sha256
from pathlib import Path

from .nvidia_host import PARTS


def make_root(root: Path, files: dict[str, bytes]) -> Path:
    """Has busybox, ldconfig, load_libraries and these files."""
    programs = [Path("/bin/busybox"), Path("/sbin/ldconfig"), PARTS / "load_libraries"]
    needed = re.findall(r"/\S+", subprocess.check_output(["ldd", programs[-1]], text=True))
    copies = {f"/bin/{one.name}": one for one in programs} | {one: Path(one) for one in needed}
    for name, source in copies.items():
        (root / name.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / name.lstrip("/"))
    for name, content in {
        "/etc/ld.so.conf": b"include /etc/ld.so.conf.d/*.conf\n",
        **files,
    }.items():
        (root / name.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        (root / name.lstrip("/")).write_bytes(content)
    subprocess.run(["chroot", root, "/bin/busybox", "--install", "-s", "/bin"], check=True)
    subprocess.run(["chroot", root, "/bin/ldconfig"], check=True)
    return root


def import_image(name: str, root: Path) -> None:
    """Gives the test cluster's runtime an image that sleeps."""
    work = root.with_suffix(".image")
    work.mkdir()
    with tarfile.open(work / "layer.tar", "w") as layer:
        layer.add(root, ".")
    digest = sha256((work / "layer.tar").read_bytes()).hexdigest()
    config = {
        "architecture": subprocess.check_output(
            ["dpkg", "--print-architecture"], text=True
        ).strip(),
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        "config": {
            "Env": ["PATH=/bin"],
            "Cmd": ["sh", "-c", 'trap "exit 0" TERM; sleep inf & wait'],
        },
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    (work / "config.json").write_text(json.dumps(config))
    (work / "manifest.json").write_text(json.dumps(manifest))
    archive = root.with_suffix(".tar")
    with tarfile.open(archive, "w") as image:
        for file in work.iterdir():
            image.add(file, file.name)
    subprocess.run(["ctr", "-n", "k8s.io", "images", "import", archive], check=True)
