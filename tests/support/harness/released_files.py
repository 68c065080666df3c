"""The files of `make release`. Only for a process that tests/e2e/release/run starts."""

import json
import os
from pathlib import Path

from .build import SOURCE
from .chart import run

FILES = Path(os.environ["RELEASE_DIR"])
VERSION = run(SOURCE / "packaging/version").strip()
ARCHITECTURES = ["amd64", "arm64"]


def run_in(root: Path, *command: str) -> str:
    """Runs a program of either architecture with only the files of `root`, and /proc and /dev."""
    mounts = ("--bind", root, "/", "--bind", "/proc", "/proc", "--dev", "/dev")
    emulate = SOURCE / "tests/e2e/arm64/emulate"
    return run(emulate, "bwrap", "--unshare-net", *mounts, *command)


def check_installation(root: Path) -> None:
    assert run_in(root, "/usr/bin/polydra", "--version") == f"polydra {VERSION}\n"
    assert VERSION in run_in(root, "/usr/bin/polydra-controller", "--version")
    backends = sorted(root.glob("usr/lib/dra-backends/*.so"))
    assert [one.stem for one in backends] == ["amd", "fake", "furiosa", "nvidia", "tpu", "tt"]
    for backend in backends:
        check = ("/usr/bin/polydra", "backend", "check", f"/{backend.relative_to(root)}")
        assert json.loads(run_in(root, *check, "--host-root=/tmp", "-o", "json"))["ok"]
