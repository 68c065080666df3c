"""The machine of someone who follows a guide, with the stand-in for gcloud."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import gcloud
from .api import Object
from .build import SOURCE

CLIENT = "203.0.113.7"
GCE_CLUSTER = SOURCE / "packaging/gce/cluster"
BASICS = "bash sh cat cksum dirname install jq mkdir mktemp realpath rm sed"


def commands_of(page: str, *headings: str) -> str:
    """The shell blocks under these headings of a page of docs/."""
    text = (SOURCE / "docs" / page).read_text()
    sections = dict(part.split("\n", 1) for part in re.split(r"(?m)^##+ ", text)[1:])
    blocks = (re.findall(r"(?s)```sh\n(.*?)```", sections[heading]) for heading in headings)
    return "".join(block for found in blocks for block in found)


class Programs:
    """A directory to use as the whole of PATH, so that nothing runs that a test has not chosen."""

    def __init__(self, directory: Path, real: str) -> None:
        self.directory = directory
        directory.mkdir(parents=True)
        self.add_real(real)

    def add_real(self, names: str) -> None:
        for name in names.split():
            (self.directory / name).symlink_to(shutil.which(name) or f"/{name} is not installed")

    def add_script(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.unlink(missing_ok=True)  # Writing through a link would replace the real program.
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path


class Workstation:
    def __init__(self, root: Path, vm_address: str = "198.51.100.2") -> None:
        self.root, self._state = root, root / "gcloud.json"
        self.programs = Programs(root / "bin", BASICS)
        self.programs.add_script("gcloud", f'exec {sys.executable} -IS {gcloud.__file__} "$@"')
        self.kubeconfig = root / f".kube/gce_{gcloud.PROJECT}_polydra"
        self.environment = {
            "PATH": str(self.programs.directory),
            "HOME": str(root),
            "GCLOUD_STATE": str(self._state),
            "PROJECT": gcloud.PROJECT,
            "ZONE": "us-east5-b",
            "ALLOW_FROM": f"{CLIENT}/32",
        }
        state: Object = {
            "resources": {},
            "calls": [],
            "faults": {},
            "services": ["compute.googleapis.com"],
            "client_address": CLIENT,
            "vm_address": vm_address,
            "ssh": str(self.programs.directory / "ssh-session"),
        }
        self._state.write_text(json.dumps(state))

    def run(
        self, *command: str | Path, stdin: str = "", **variables: str
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            command,
            env={**self.environment, **variables},
            cwd=SOURCE,
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        print(done.stdout, done.stderr)
        return done

    def gcloud(self, line: str) -> subprocess.CompletedProcess[str]:
        return self.run("gcloud", *line.split(), f"--project={gcloud.PROJECT}", "--quiet")

    @contextmanager
    def cloud(self) -> Iterator[Object]:
        """The stand-in's state, to change."""
        state = json.loads(self._state.read_text())
        yield state
        self._state.write_text(json.dumps(state))

    def resources(self) -> dict[str, Object]:
        with self.cloud() as state:
            return dict(state["resources"])

    def fail_once(self, part_of_call: str, when: str = "before") -> None:
        with self.cloud() as state:
            state["faults"][part_of_call] = when

    def take_calls(self) -> list[str]:
        with self.cloud() as state:
            calls, state["calls"] = state["calls"], []
        return list(calls)
