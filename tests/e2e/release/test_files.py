"""The files that a user downloads."""

import hashlib
import json
import shutil
import tarfile

import pytest
import yaml
from harness.build import SOURCE
from harness.chart import CommandError, run
from harness.released_files import ARCHITECTURES, FILES, VERSION, check_installation, run_in

SBOM = FILES / f"polydra-{VERSION}.spdx.json"


def debian(directory, suite, architecture, package):
    """Has only the package and what it depends on. Their scripts do not run."""
    options = f"--architectures={architecture}", f"--include={package}"
    hook = "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount"
    mmdebstrap = "unshare", "--mount", "mmdebstrap", "--variant=extract", "--skip=check/qemu"
    run(*mmdebstrap, *options, hook, suite, directory)
    (directory / "tmp").mkdir(exist_ok=True)
    return directory


def plugin_archive(architecture):
    return FILES / f"kubectl-polydra_{VERSION}_linux_{architecture}.tar.gz"


def test_the_checksums_cover_every_file():
    checked = run("env", "-C", FILES, "sha256sum", "--check", "--strict", "SHA256SUMS")
    names = {line.removesuffix(": OK") for line in checked.splitlines()}
    assert names == {file.name for file in FILES.glob("*polydra*")}


def test_a_damaged_release_is_not_pushed(tmp_path):
    shutil.copytree(FILES, tmp_path / "files")
    (tmp_path / "files/polydra.yaml").write_text("")
    with pytest.raises(CommandError, match="(?s)polydra.yaml: FAILED.*not hold a whole release"):
        run("make", "-C", SOURCE, "release-push", f"RELEASE_DIR={tmp_path}/files")


def test_the_sbom_is_valid_and_names_what_each_file_holds():
    run("pyspdxtools", "--infile", SBOM)
    document = json.loads(SBOM.read_text())
    packages = {one["SPDXID"]: one for one in document["packages"]}

    def parts(file, relation):
        return {
            packages[one["relatedSpdxElement"]]["name"]
            for one in document["relationships"]
            if one["relationshipType"] == relation
            and packages[one["spdxElementId"]]["name"] == file
        }

    image = f"polydra-{VERSION}-image.oci.tar"
    assert {"libc6", "libssl3", "libpci3"} <= parts(image, "CONTAINS")
    for architecture in ARCHITECTURES:
        compiled_in = parts(f"polydra_{VERSION}_{architecture}.deb", "STATIC_LINK")
        assert {"nlohmann-json3-dev", "libcli11-dev"} <= compiled_in
        assert "catch2" not in compiled_in
        with tarfile.open(plugin_archive(architecture)) as archive:
            notices = {n.split("/")[2] for n in archive.getnames() if n.endswith("/copyright")}
        assert "libcurl4" in notices
        assert parts(plugin_archive(architecture).name, "CONTAINS") == notices


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_package_runs_with_only_its_dependencies(tmp_path, architecture):
    package = FILES / f"polydra_{VERSION}_{architecture}.deb"
    check_installation(debian(tmp_path / "root", "bookworm", architecture, package))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_plugin_runs_on_another_distribution(tmp_path, architecture):
    manifest = yaml.safe_load((FILES / "polydra.yaml").read_text())
    (entry,) = (
        one
        for one in manifest["spec"]["platforms"]
        if one["selector"]["matchLabels"]["arch"] == architecture
    )
    archive = FILES / entry["uri"].rpartition("/")[2]
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == entry["sha256"]
    root = debian(tmp_path / "root", "trixie", architecture, "libstdc++6,base-files")
    run("tar", "-C", root / "tmp", "-xf", archive)
    assert run_in(root, f"/tmp/{entry['bin']}", "--version") == f"kubectl-polydra {VERSION}\n"
