"""What install-packages asks apt for, on systems that this machine is not."""

import subprocess

import pytest
from harness.build import SOURCE


@pytest.fixture
def requested(root):
    """Runs it on a system with only amd64's ccache and zlib1g-dev, and an apt that does nothing."""
    programs = {
        "dpkg": "echo amd64",
        "dpkg-query": 'case $4 in ccache | zlib1g-dev) echo "installed amd64" ;; esac',
        "apt-get": f'echo "$@" >{root}/apt',
    }
    for name, script in programs.items():
        (root / name).write_text(f"#!/bin/sh\n{script}\n")
        (root / name).chmod(0o755)

    def run(system, purpose, **environment):
        (root / "os-release").write_text('ID={}\nVERSION_ID="{}"\n'.format(*system.split()))
        script = f'mount --bind {root}/os-release /etc/os-release && exec "$@"'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
        command += [SOURCE / "tests/setup/install-packages", purpose]
        subprocess.run(command, env={"PATH": f"{root}:/usr/bin", **environment}, check=True)
        return set((root / "apt").read_text().split())

    return run


@pytest.mark.parametrize(
    ("system", "purpose", "name", "other"),
    [
        ("debian 12", "test", "catch2", "libcatch2-dev"),
        ("debian 13", "test", "libcatch2-dev", "catch2"),
        ("debian 13", "browser", "chromium", "chromium-browser"),
        ("ubuntu 24.04", "browser", "chromium-browser", "chromium"),
    ],
)
def test_each_system_gets_its_own_names(requested, system, purpose, name, other):
    assert requested(system, purpose) & {name, other} == {name}


def test_a_cross_build_gets_the_targets_libraries_and_this_machines_programs(requested):
    packages = requested("debian 12", "build", DEB_HOST_ARCH="arm64")
    assert {"zlib1g-dev:arm64", "cmake", "crossbuild-essential-arm64"} <= packages
    assert "ccache" not in packages
