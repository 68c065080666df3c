"""The Helm chart, rendered without a cluster."""

import json
import subprocess
import tomllib
from pathlib import Path

import yaml

from .api import Object
from .build import SOURCE

CHART = SOURCE / "packaging/helm/polydra"


class CommandError(Exception):
    pass


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))}: {done.stdout}{done.stderr}")
    return done.stdout


class Rendered:
    """Values go in as a file does, in which every number is a float to Helm."""

    def __init__(self, *flags: str | Path, **values: object) -> None:
        text = run("helm", "template", "polydra", CHART, "-f-", *flags, stdin=json.dumps(values))
        self.objects: list[Object] = [one for one in yaml.safe_load_all(text) if one]
        (self.daemon_set,) = self.all("DaemonSet")
        template = self.daemon_set["spec"]["template"]
        self.pod: Object = template["spec"]
        self.agent: Object = self.pod["containers"][0]
        self.config_text: str = template["metadata"]["annotations"]["polydra.dev/config"]
        self.config = tomllib.loads(self.config_text)

    def all(self, kind: str) -> list[Object]:
        return [one for one in self.objects if one["kind"] == kind]

    def host_paths(self, *, writable: bool) -> set[str]:
        paths = {v["name"]: v["hostPath"]["path"] for v in self.pod["volumes"] if "hostPath" in v}
        return {
            paths[mount["name"]]
            for mount in self.agent["volumeMounts"]
            if mount["name"] in paths and mount.get("readOnly", False) != writable
        }

    def rights(self) -> set[tuple[str, str]]:
        return rights_in(self.objects)


def rights_in(objects: list[Object]) -> set[tuple[str, str]]:
    rules = [rule for one in objects if one["kind"] == "ClusterRole" for rule in one["rules"]]
    return {(verb, what) for r in rules for verb in r["verbs"] for what in r["resources"]}
