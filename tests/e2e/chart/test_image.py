"""The image's files, and its two scripts."""

import shlex
from pathlib import Path

import pytest
from harness.build import SOURCE
from harness.chart import CommandError, Rendered, required_terms, run


@pytest.fixture(scope="module")
def files(registry):
    """As pulled back from the registry."""
    image = Rendered(image={"repository": f"{registry}/polydra"}).agent["image"]
    container = run("buildah", "from", "--pull-always", image).strip()
    yield Path(run("buildah", "mount", container).strip())
    run("buildah", "rm", container)


def inside(files, path):
    return "/" + str(path.relative_to(files))


def test_every_program_and_backend_finds_its_libraries(files):
    (loader,) = files.glob("usr/lib*/ld-linux*")
    backends = set(files.glob("usr/lib/dra-backends/**/*.so"))
    modules = {"http", "metrics", "fabric"}
    included = {"amd", "fake", "furiosa", "nvidia", "tpu", "tt"}
    assert {path.stem for path in backends} == included | modules
    for path in [*backends, *files.glob("usr/bin/*"), *files.glob("usr/libexec/polydra/*")]:
        assert "libc.so.6" in run(
            "chroot", files, inside(files, loader), "--list", inside(files, path)
        )


def test_it_has_what_is_loaded_on_demand_and_no_other_program(files):
    for_nvml = ("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1")
    for name in ("libcurl.so.4", "libstdc++.so.6", *for_nvml):
        assert list(files.glob(f"usr/lib/*/{name}"))
    assert all(path.name.startswith("polydra") for path in files.glob("usr/*bin/*"))


def test_each_package_comes_with_its_copyright(files):
    packages = {path.name for path in files.glob("var/lib/dpkg/status.d/*")}
    assert {"libc6", "libcurl4", "libpci3"} <= packages
    assert packages == {path.parent.name for path in files.glob("usr/share/doc/*/copyright")}


def test_it_stays_small(files, tmp_path_factory):
    def megabytes(paths):
        return sum(path.lstat().st_size for path in paths if not path.is_dir()) / 1e6

    unpacked = megabytes((files / "usr").rglob("*"))
    blobs = tmp_path_factory.getbasetemp().glob("registry0/**/blobs/**/data")
    print(f"{unpacked:.1f} MB unpacked, {megabytes(blobs):.1f} MB in the registry")
    assert unpacked < 60


def test_pushing_prints_the_flags_that_fit_the_image(registry):
    flags = run(SOURCE / "packaging/image/push").partition("Give helm:")[2]
    rendered = Rendered(*shlex.split(flags))
    assert rendered.agent["image"].startswith(f"{registry}/polydra:")
    (term,) = required_terms(rendered.pod)
    assert term["matchExpressions"][0]["values"] == [run("dpkg", "--print-architecture").strip()]


@pytest.mark.parametrize(
    ("script", "variables", "complaint"),
    [
        ("push", ["REGISTRY="], "REGISTRY=registry.example.com/team"),
        ("build", ["CONTAINER_TOOL=absent"], "Cannot find absent. Install it"),
    ],
)
def test_a_script_says_what_it_lacks(script, variables, complaint):
    with pytest.raises(CommandError, match=complaint):
        run("env", *variables, SOURCE / "packaging/image" / script)
