"""The Helm chart, rendered without a cluster."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import yaml

from .api import Object
from .build import SOURCE

CHART = SOURCE / "packaging/helm/polydra"
COMPONENT = "app.kubernetes.io/component"
FIRST_RELEASE = "b8286a5"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class CommandError(Exception):
    pass


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))}: {done.stdout}{done.stderr}")
    return done.stdout


def released_chart(directory: Path) -> Path:
    """Unpacks the chart of the first release, whose agents overlapped, from the history."""
    archive = directory / "released.tar"
    run("git", "-C", SOURCE, "archive", "-o", archive, f"{FIRST_RELEASE}:packaging/helm")
    run("tar", "-C", directory, "-xf", archive)
    return directory / "polydra"


def parent_chart(directory: Path, values: Object, alias: str = "polydra") -> Path:
    """Writes a chart that has ours as its one dependency."""
    parent = directory / "parent"
    shutil.copytree(CHART, parent / "charts/polydra")
    (parent / "templates").mkdir()
    dependency = {"name": "polydra", "version": "*", "alias": alias}
    (parent / "Chart.yaml").write_text(
        json.dumps(
            {
                "apiVersion": "v2",
                "name": "parent",
                "version": "1.0.0",
                "dependencies": [{**dependency, "condition": f"{alias}.enabled"}],
            }
        )
    )
    (parent / "values.yaml").write_text(json.dumps(values))
    return parent


def objects_in(text: str) -> list[Object]:
    return [one for one in yaml.safe_load_all(text) if one]


def required_terms(pod: Object) -> list[Object]:
    """Those of the node affinity in a pod's spec."""
    of_nodes = pod.get("affinity", {}).get("nodeAffinity", {})
    return list(of_nodes.get(REQUIRED, {}).get("nodeSelectorTerms", []))


class Rendered:
    """Values go in as a file does, in which every number is a float to Helm."""

    def __init__(self, *flags: str | Path, **values: object) -> None:
        text = run("helm", "template", "polydra", CHART, "-f-", *flags, stdin=json.dumps(values))
        self.objects = objects_in(text)
        sets = {one["metadata"]["labels"][COMPONENT]: one for one in self.all("DaemonSet")}
        self.daemon_set = sets.pop("agent")
        self.other_daemon_sets = sets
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

    def created_paths(self) -> set[str]:
        paths = (volume.get("hostPath", {}) for volume in self.pod["volumes"])
        return {one["path"] for one in paths if one.get("type") == "DirectoryOrCreate"}

    def permissions(self) -> set[tuple[str, str]]:
        return permissions_in(self.objects)


def permissions_in(objects: list[Object]) -> set[tuple[str, str]]:
    rules = [rule for one in objects if one["kind"] == "ClusterRole" for rule in one["rules"]]
    return {(verb, what) for r in rules for verb in r["verbs"] for what in r.get("resources", [])}
