"""The real Podman, with a store of its own in the test cluster's directory."""

import os
import subprocess
from pathlib import Path


def podman(
    device: str, script: str, *flags: str, rootfs: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """By default the container has the cluster's busybox."""
    cluster = Path(os.environ["CLUSTER_DIR"])
    store = [f"--root={cluster}/podman", "--storage-driver=vfs", "--events-backend=none"]
    # Podman's own limits are higher than some machines allow.
    limits = ["--ulimit=nofile=1024", "--ulimit=nproc=1024"]
    run = ["run", "--rm", "--network=none", *limits, "--device", device, *flags]
    root = str(rootfs or cluster / "image/root")
    return subprocess.run(
        ["podman", *store, *run, "--rootfs", root, "sh", "-ec", script],
        capture_output=True,
        text=True,
        check=False,
    )


def output(device: str, script: str, *flags: str, rootfs: Path | None = None) -> list[str]:
    result = podman(device, script, *flags, rootfs=rootfs)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()
