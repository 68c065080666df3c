"""Backends built from an installation that has been moved."""

import json
import re
import shutil
import subprocess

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


def files_in(prefix):
    files = (file for file in prefix.rglob("*") if file.is_file())
    return {str(file.relative_to(prefix)): file for file in files}


def test_the_template_is_short_and_is_not_installed_as_a_backend(sdk):
    assert len((sdk.template / "acme.c").read_text().splitlines()) < 150
    assert not [*sdk.prefix.rglob("acme.so"), *sdk.prefix.rglob("widget.so")]


def test_the_sdk_alone_installs_without_a_compiler_and_is_the_same(sdk, root):
    no_compiler = [f"-DCMAKE_{language}_COMPILER=/bin/false" for language in ("C", "CXX")]
    for arguments in (
        ["-S", SOURCE / "sdk", "-B", "build", "-G", "Ninja", *no_compiler],
        ["--install", "build", "--prefix", root / "alone"],
    ):
        subprocess.run(["cmake", *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)
    alone, whole = files_in(root / "alone"), files_in(sdk.prefix)
    programs = ("bin/", "libexec/", "lib/dra-backends/")
    assert set(alone) == {name for name in whole if not name.startswith(programs)}
    differing = {name for name in alone if alone[name].read_bytes() != whole[name].read_bytes()}
    # CMake writes the compiler's pointer size there, in lines that ARCH_INDEPENDENT skips.
    assert differing <= {"lib/cmake/Polydra/PolydraConfigVersion.cmake"}
    assert {"share/doc/polydra/backend-abi.md", "share/doc/polydra/backends.md"} <= set(alone)
    installed = Installation(root / "alone")
    project = shutil.copytree(installed.template, root / "acme")
    installed.shell(CMAKE, project, CMAKE_PREFIX_PATH=str(installed.prefix))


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


def test_the_manuals_commands_build_and_check_the_example(sdk, root):
    section = (SOURCE / "docs/backends.md").read_text().split("\n## The C++ example\n")[1]
    commands = re.search("```sh\n(.*?)```", section, re.DOTALL)[1]
    report = sdk.shell('polydra() { command polydra "$@" --config /dev/null; }\n' + commands, root)
    assert re.search(r"^ok +enumerate +14 devices", report, re.MULTILINE), report
    assert re.search(r"^ok +telemetry +6 readings", report, re.MULTILINE), report
    assert " 0 failed, 0 warnings" in report, report


def test_cmake_builds_the_example(sdk, root):
    project = shutil.copytree(sdk.prefix / "share/polydra/example", root / "widget")
    sdk.shell(f"{CMAKE} && ./simulate ../host", project, CXXFLAGS="-Wall -Wextra -Werror")
    assert_conforms(sdk, project / "out/lib/dra-backends/widget.so", root)


def test_the_helpers_are_optional_and_need_only_the_standard_library(sdk, root):
    def included_by(headers):
        flags = " ".join(f"-include {header}" for header in headers)
        return sdk.shell(f"c++ -std=c++20 -M -I{sdk.prefix}/include {flags} -xc++ /dev/null", root)

    assert "polydra/common/" not in included_by(["polydra/backend.hpp"])
    everything = included_by(sdk.prefix.glob("include/polydra/common/*.hpp"))
    assert "polydra/common/slot_table.hpp" in everything
    # The build machine has these, so that including one would otherwise go unnoticed.
    assert not re.findall(r"/include/(?:\S+/)?(?:fmt|pci|boost|nlohmann|spdlog)/\S+", everything)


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
