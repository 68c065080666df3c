#!/usr/bin/python3
"""chart_artifact.py CHART.tgz DIRECTORY: writes the chart as an OCI layout.

Helm makes this artefact only inside a registry, but a release's checksums must cover it first.
"""

import hashlib
import json
import sys
import tarfile
from pathlib import Path
from typing import Any

import yaml

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.cncf.helm.config.v1+json"
CONTENT = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"


def add_blob(layout: Path, media_type: str, content: bytes) -> dict[str, Any]:
    digest = hashlib.sha256(content).hexdigest()
    (layout / "blobs/sha256" / digest).write_bytes(content)
    return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}


def main(chart: Path, layout: Path) -> None:
    with tarfile.open(chart) as archive:
        metadata = yaml.safe_load(archive.extractfile("polydra/Chart.yaml"))
    (layout / "blobs/sha256").mkdir(parents=True)
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": add_blob(layout, CONFIG, json.dumps(metadata).encode()),
        "layers": [add_blob(layout, CONTENT, chart.read_bytes())],
        "annotations": {
            "org.opencontainers.image.title": metadata["name"],
            "org.opencontainers.image.description": metadata["description"],
            "org.opencontainers.image.version": metadata["version"],
        },
    }
    entry = add_blob(layout, MANIFEST, json.dumps(manifest).encode())
    entry["annotations"] = {"org.opencontainers.image.ref.name": metadata["version"]}
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    (layout / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
