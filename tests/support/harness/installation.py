"""Polydra as users have it: in a directory that has nothing to do with the checkout."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from . import agent
from .build import BUILD


@dataclass(frozen=True)
class Installation:
    prefix: Path

    @staticmethod
    def in_dir(directory: Path) -> "Installation":
        """Installed under one name and then moved, so that no recorded path can work."""
        command = ["cmake", "--install", str(BUILD), "--prefix", str(directory / "first")]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return Installation((directory / "first").rename(directory / "prefix"))

    @property
    def backend_dir(self) -> Path:
        return self.prefix / "lib/dra-backends"

    @property
    def template(self) -> Path:
        return self.prefix / "share/polydra/template"

    def environment(self) -> dict[str, str]:
        """What docs/backends.md asks for with a prefix of one's own."""
        return {
            "PATH": f"{self.prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig:{self.prefix}/share/pkgconfig",
        }

    def shell(self, script: str, directory: Path, **environment: str) -> str:
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=directory,
            env={**self.environment(), **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}"
        return done.stdout

    def as_agent(self) -> "mock._patch[Path]":
        """In this context, an Agent runs the installed program."""
        return mock.patch.object(agent, "POLYDRA", self.prefix / "bin/polydra")


class Standalone:
    """An installed agent without Kubernetes, for the machine that `root`/host stands for."""

    def __init__(self, installation: Installation, root: Path, *flags: str) -> None:
        self._cdi_dir = root / "cdi"
        (root / "config.toml").write_text(f"""
            mode = "standalone"
            backend_dir = "{installation.backend_dir}"
            host_root = "{root}/host"
            state_dir = "{root}/state"
            cdi_dir = "{self._cdi_dir}"
            kubernetes.kubelet_dir = "{root}/kubelet"
            """)
        with installation.as_agent():
            self.agent = agent.Agent([f"--config={root}/config.toml", *flags], {}, root / "log")

    def nodes(self, driver: str) -> dict[str, list[str]]:
        """For each name in the driver's spec."""
        try:
            spec = json.loads((self._cdi_dir / f"polydra-{driver}.json").read_text())
        except FileNotFoundError:
            return {}
        return {
            device["name"]: [node["path"] for node in device["containerEdits"]["deviceNodes"]]
            for device in spec["devices"]
        }

    def __enter__(self) -> "Standalone":
        return self

    def __exit__(self, *_: object) -> None:
        print(self.agent.log)
        self.agent.stop()
