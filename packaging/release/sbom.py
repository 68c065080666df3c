#!/usr/bin/python3
"""sbom.py VERSION REVISION CREATED FILES ARCHITECTURE=PACKAGES...: prints a release's SBOM.

FILES is the release's directory. In PACKAGES, `stage` has put the status of the Debian packages
that went into that architecture's image, into its kubectl plugin, and into the programs' own code.
"""

import email
import hashlib
import json
import re
import sys
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

Package = dict[str, Any]

# For each directory of PACKAGES: the files that its packages are part of, and in which way.
USES = {
    "image": (["*-image.oci.tar"], "CONTAINS"),
    "plugin": (["kubectl-*_{}.tar.gz"], "CONTAINS"),
    "compiled-in": (["*-image.oci.tar", "kubectl-*_{}.tar.gz", "*_{}.deb"], "STATIC_LINK"),
}


def package(identifier: str, name: str, version: str, **fields: Any) -> Package:
    return {
        "SPDXID": "SPDXRef-" + re.sub(r"[^A-Za-z0-9.]", "-", identifier),
        "name": name,
        "versionInfo": version,
        "downloadLocation": "NOASSERTION",
        "filesAnalyzed": False,
        "licenseDeclared": "NOASSERTION",
        **fields,
    }


def release_file(file: Path, version: str) -> Package:
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    checksums = [{"algorithm": "SHA256", "checksumValue": digest}]
    return package(file.name, file.name, version, packageFileName=file.name, checksums=checksums)


def debian_package(status_file: Path) -> Package:
    status = email.message_from_string(status_file.read_text())
    name, version, architecture = status["Package"], status["Version"], status["Architecture"]
    # Debian files its advisories under the source package, which may have a version of its own.
    source = status.get("Source", name).replace(" (", "@").removesuffix(")")
    qualifiers = urlencode({"arch": architecture, "distro": "debian-12", "upstream": source})
    reference = {
        "referenceCategory": "PACKAGE-MANAGER",
        "referenceType": "purl",
        "referenceLocator": f"pkg:deb/debian/{quote(name)}@{quote(version)}?{qualifiers}",
    }
    identifier = f"deb-{name}-{architecture}"
    return package(
        identifier, name, version, supplier="Organization: Debian", externalRefs=[reference]
    )


def main(version: str, revision: str, created: str, directory: str, *stages: str) -> None:
    source = package("polydra", "polydra", version, sourceInfo=f"git commit {revision}")
    files = {file: release_file(file, version) for file in sorted(Path(directory).iterdir())}
    packages = {one["SPDXID"]: one for one in (source, *files.values())}
    relations = {("SPDXRef-DOCUMENT", "DESCRIBES", name) for name in packages}
    relations |= {(one["SPDXID"], "GENERATED_FROM", source["SPDXID"]) for one in files.values()}
    for stage in stages:
        architecture, _, statuses = stage.partition("=")
        for use, (patterns, relation) in USES.items():
            users = [f for f in files if any(f.match(p.format(architecture)) for p in patterns)]
            for status in sorted(Path(statuses, use).iterdir()):
                part = debian_package(status)
                packages[part["SPDXID"]] = part
                relations |= {(files[user]["SPDXID"], relation, part["SPDXID"]) for user in users}
    keys = "spdxElementId", "relationshipType", "relatedSpdxElement"
    document = {
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",  # SPDX fixes this for the document itself.
        "SPDXID": "SPDXRef-DOCUMENT",
        "name": f"polydra-{version}",
        "documentNamespace": uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(packages)).urn,
        "creationInfo": {"created": created, "creators": [f"Tool: polydra-{version}"]},
        "packages": list(packages.values()),
        "relationships": [dict(zip(keys, one, strict=True)) for one in sorted(relations)],
    }
    json.dump(document, sys.stdout, indent=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
