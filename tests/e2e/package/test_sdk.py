"""Backends built from an installation that has been moved."""

import json
import re
import shutil

import pytest
from harness.acme_host import AcmeHost
from harness.build import SOURCE
from harness.installation import Installation, Standalone
from harness.waiting import wait_until_equal

ACME = "acme.example.com"
CMAKE = "cmake -B build -G Ninja && cmake --build build && cmake --install build --prefix out"


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    return Installation.in_dir(tmp_path_factory.mktemp("sdk"))


@pytest.fixture(scope="module")
def acme(sdk):
    sdk.shell("cc -shared -fPIC -Iinclude share/polydra/template/acme.c -o acme.so", sdk.prefix)
    return (sdk.prefix / "acme.so").replace(sdk.prefix.parent / "acme.so")


@pytest.fixture
def host(root):
    host = AcmeHost(root / "host")
    host.plug(0, "S100")
    host.plug(1, "S200", "0000:05:00.0")
    return host


def assert_conforms(sdk, library, root):
    report = sdk.shell(f"polydra backend check {library} --config /dev/null --host-root host", root)
    assert re.search(r"^ok +edits-dra ", report, re.MULTILINE), report
    assert " 0 failed, 0 warnings" in report, report


def test_the_template_is_short_and_is_not_installed_as_a_backend(sdk):
    assert len((sdk.template / "acme.c").read_text().splitlines()) < 150
    assert not list(sdk.prefix.rglob("acme.so"))


def test_plain_cc_is_enough(sdk, acme, host, root):
    assert_conforms(sdk, acme, root)


def test_pkg_config_gives_the_flags_and_the_version(sdk, host, root):
    strict = "-std=c99 -Wall -Wextra -Wpedantic -Werror -shared -fPIC"
    flags = "$(pkg-config --cflags --libs polydra)"
    sdk.shell(f"cc {strict} {sdk.template}/acme.c {flags} -o acme.so; chmod go-w acme.so", root)
    assert_conforms(sdk, root / "acme.so", root)
    version = sdk.shell("pkg-config --modversion polydra", root)
    assert sdk.shell("polydra --version", root) == f"polydra {version}"


def test_cmake_builds_the_template_and_refuses_another_major_version(sdk, host, root):
    project = shutil.copytree(sdk.template, root / "acme")
    sdk.shell(f"mkdir build; umask 002; {CMAKE}", project)
    assert_conforms(sdk, project / "build/acme.so", root)
    assert (project / "out/lib/dra-backends/acme.so").exists()
    refusal = sdk.shell("sed -i 's/Polydra 0.1/Polydra 99/' CMakeLists.txt; ! cmake build", project)
    assert 'requested version "99"' in " ".join(refusal.split())


def test_the_manuals_cpp_backend_builds_with_cmake(sdk, host, root):
    manual = (SOURCE / "docs/backends.md").read_text()
    for language, name in (("cpp", "acme.cpp"), ("cmake", "CMakeLists.txt")):
        (root / name).write_text(re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1])
    sdk.shell(CMAKE, root)
    assert_conforms(sdk, root / "build/acme.so", root)


def test_the_template_follows_its_hardware(sdk, acme, host, root):
    def listed(*fields):
        devices = json.loads(sdk.shell("polydra devices --config config.toml -o json", root))
        return [tuple(device[field] for field in fields) for device in devices]

    def wait_for_chips(**nodes):
        chips = {name.replace("_", "-"): [node] for name, node in nodes.items()}
        wait_until_equal(lambda: standalone.nodes(ACME), {**chips, "all": list(nodes.values())})

    shutil.copy(acme, sdk.backend_dir)
    try:
        with Standalone(sdk, root, "--acme-max-celsius=80") as standalone:
            wait_for_chips(acme_0="/dev/acme0", acme_1="/dev/acme1")
            assert listed("hardware_id", "pci_address") == [
                ("S100", "0000:04:00.0"),
                ("S200", "0000:05:00.0"),
            ]
            host.unplug(0)
            wait_for_chips(acme_1="/dev/acme1")
            host.plug(7, "S100")
            wait_for_chips(acme_0="/dev/acme7", acme_1="/dev/acme1")

            host.write(7, celsius="80")
            host.write(1, status="link down")
            host.write(2, serial="")
            host.path("dev/acme2").touch()
            wait_until_equal(
                lambda: listed("health", "reason"),
                [("degraded", "it has reached max_celsius"), ("unhealthy", "link down")],
            )
            standalone.agent.wait_for_log("cannot identify /dev/acme2")
    finally:
        (sdk.backend_dir / "acme.so").unlink()
