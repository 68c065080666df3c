"""The chart polydra-stack, with small stand-ins for the charts that it would download."""

import json
import shutil
from pathlib import Path

import yaml

from .api import Object
from .build import SOURCE
from .chart import run

STACK = SOURCE / "packaging/helm/polydra-stack"
NFD, JOBSET = "node-feature-discovery", "jobset"
# Like the real worker, it is not root, and reads the agents' files from this directory of the node.
WORKER = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nfd-worker}
spec:
  selector: {matchLabels: {role: nfd-worker}}
  template:
    metadata: {labels: {role: nfd-worker}}
    spec:
      tolerations: {{ toJson .Values.worker.tolerations }}
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      containers:
        - name: worker
          image: localhost/busybox:test
          volumeMounts: [{name: features, mountPath: /features, readOnly: true}]
      volumes:
        - name: features
          hostPath: {path: /etc/kubernetes/node-feature-discovery/features.d/}
"""
SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
data: {values: {{ toJson .Values | quote }}}
"""
STAND_INS = {
    NFD: ("nfd.k8s-sigs.io", "v1alpha1", "NodeFeature", f"{SETTINGS}---{WORKER}"),
    JOBSET: ("jobset.x-k8s.io", "v1alpha2", "JobSet", SETTINGS),
}


def definition(group: str, version: str, kind: str) -> Object:
    plural, schema = f"{kind.lower()}s", {"openAPIV3Schema": {"type": "object"}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def copy_with_stand_ins(directory: Path) -> Path:
    """Copies packaging, and changes only where the dependencies come from. Returns its helm."""
    downloads = shutil.ignore_patterns("charts", "Chart.lock")
    shutil.copytree(SOURCE / "packaging", directory / "packaging", ignore=downloads)
    charts = directory / "packaging/helm"
    description = yaml.safe_load((STACK / "Chart.yaml").read_text())
    for dependency in description["dependencies"]:
        if dependency["repository"].startswith("file://"):
            continue
        name = dependency["name"]
        group, version, kind, template = STAND_INS[name]
        for path, text in {
            "Chart.yaml": f"apiVersion: v2\nname: {name}\nversion: {dependency['version']}\n",
            "crds/crd.yaml": f"---\n{yaml.safe_dump(definition(group, version, kind))}",
            "templates/all.yaml": template,
        }.items():
            (directory / name / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / name / path).write_text(text)
        dependency["repository"] = f"file://{directory / name}"
    (charts / "polydra-stack/Chart.yaml").write_text(json.dumps(description))
    return charts


def stack_with_stand_ins(directory: Path) -> Path:
    stack = copy_with_stand_ins(directory) / "polydra-stack"
    run("helm", "dependency", "update", "--skip-refresh", stack)
    return stack
