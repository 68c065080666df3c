"""The Debian packages, unpacked. tests/e2e/systemd installs them."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from harness.build import BUILD, SOURCE
from harness.furiosa_host import FuriosaHost
from harness.installation import Installation, Standalone
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    environment = {**os.environ, "BUILD": BUILD, "PACKAGE_DIR": directory}
    output(SOURCE / "packaging/debian/build", env=environment)
    return {file.name.split("_")[0]: file for file in directory.iterdir()}


@pytest.fixture(scope="module")
def usr(tmp_path_factory, packages):
    directory = tmp_path_factory.mktemp("unpacked")
    for package in packages.values():
        output("dpkg-deb", "--extract", package, directory)
    return Installation(directory / "usr")


@pytest.fixture(scope="module")
def commands(usr):
    """Each command's words, with the subcommands and flags that its help lists."""

    def walk(words):
        text = output(usr.prefix / "bin/polydra", *words, "--help")
        below = re.findall(r"^  (\S+)", text.partition("Subcommands:")[2].split("\n\n")[0], re.M)
        yield words, (below, ",".join(re.findall(r"^  (-\S+)", text, re.M)).split(","))
        for name in below:
            yield from walk((*words, name))

    found = dict(walk(()))
    assert "--skip-cleanup" in found["claims", "forget"][1]
    return found


def files_of(package):
    lines = output("dpkg-deb", "--contents", package).splitlines()
    assert {line.split()[1] for line in lines} == {"root/root"}
    return {line.split()[5].removeprefix(".") for line in lines}


def test_each_package_has_its_files(packages):
    assert set(packages) == {"polydra", "polydra-dev"}
    agent, sdk = files_of(packages["polydra"]), files_of(packages["polydra-dev"])
    backends = {name.removeprefix("/usr/lib/dra-backends/") for name in agent if ".so" in name}
    modules = {"tpu/http.so", "tpu/metrics.so", "tt/fabric.so"}
    assert backends == {"amd.so", "fake.so", "furiosa.so", "nvidia.so", "tpu.so", "tt.so", *modules}
    assert {"/etc/polydra/conf.d/", "/lib/systemd/system/polydra.service"} <= agent
    assert {"/usr/include/polydra/backend.h", "/usr/lib/cmake/Polydra/PolydraConfig.cmake"} <= sdk
    assert {"/usr/share/doc/polydra/backends.md", "/usr/share/doc/polydra/examples/"} <= agent
    assert {
        "/usr/share/doc/polydra-dev/backend-abi.md",
        "/usr/share/polydra/example/simulate",
    } <= sdk
    conffiles = output("dpkg-deb", "--info", packages["polydra"], "conffiles")
    assert conffiles.split() == ["/etc/polydra/config.toml"]


def test_the_dependencies_provide_every_library_that_is_loaded(packages, usr):
    programs = [
        f for f in usr.prefix.rglob("*") if f.is_file() and f.read_bytes()[:4] == b"\x7fELF"
    ]
    sections = output("readelf", "--dynamic", *programs)
    assert "PATH)" not in sections
    needed = set(re.findall(r"Shared library: \[(.*)\]", sections))

    depends = output("dpkg-deb", "--field", packages["polydra"], "Depends")
    wanted = {entry.split()[0] for entry in depends.split(",")}
    installed = output(
        "dpkg-query", "--show", "--showformat=${binary:Package} ${Package} ${Provides}\n"
    )
    names = [re.split("[ ,]+", line) for line in installed.splitlines()]
    files = output("dpkg-query", "--listfiles", *(n[0] for n in names if wanted & set(n)))
    assert needed - {Path(file).name for file in files.split()} == set()


def test_the_agent_serves_every_vendor_and_a_backend_from_the_template(usr, root):
    TpuHost(root / "host", "v6e", 4)
    TtHost(root / "host")
    FuriosaHost(root / "host", count=1)
    (root / "host/dev/acme0").touch()
    flags = ["--fake-chips=1", f"--fake-control-dir={root}/fake", f"--tpu-log-dir={root}/logs"]
    with Standalone(usr, root, *flags) as standalone:
        usr.shell(
            """cc -shared -fPIC "$(pkg-config --variable=templatedir polydra)/acme.c" \
                 $(pkg-config --cflags --libs polydra) -o acme.so
               install -m 644 acme.so "$(pkg-config --variable=backenddir polydra)"
            """,
            root,
        )
        for driver, node in {
            "fake.polydra.dev": "/dev/fake/0",
            "tpu.google.com": "/dev/vfio/3",
            "tenstorrent.com": "/dev/tenstorrent/0",
            "npu.furiosa.ai": "/dev/rngd/npu0mgmt",
            "acme.example.com": "/dev/acme0",
        }.items():
            assert node in wait_for(lambda d=driver: standalone.nodes(d), driver)["all"]
    (usr.backend_dir / "acme.so").unlink()


def granted_by(usr, root, *drop_ins):
    """What systemd finds that the unit allows, with these drop-ins linked in."""
    units = root / "+".join(("units", *drop_ins))
    (units / "polydra.service.d").mkdir(parents=True)
    unit = (usr.prefix.parent / "lib/systemd/system/polydra.service").read_text()
    (units / "polydra.service").write_text(unit.replace("=/usr/bin/", f"={usr.prefix}/bin/"))
    for name in drop_ins:
        (units / "polydra.service.d" / name).symlink_to(usr.prefix / "share/polydra/systemd" / name)
    verify = ["systemd-analyze", "verify", "--man=no", "--generators=no", units / "polydra.service"]
    assert "polydra" not in output(*verify, stderr=subprocess.STDOUT)
    rating = ["systemd-analyze", "security", "--offline=yes", "--json=short", verify[-1]]
    return {one["json_field"] for one in json.loads(output(*rating)) if one["set"] is False}


def test_the_unit_gets_privileges_for_gpus_only_from_drop_ins(usr, root):
    def added_by(*drop_ins):
        added = granted_by(usr, root, *drop_ins) - usual
        return {name for name in added if name.startswith("CapabilityBoundingSet")}

    usual = granted_by(usr, root)
    assert "CapabilityBoundingSet_CAP_MKNOD" in added_by("nvidia.conf")
    assert added_by("nvidia-admin.conf") == {"CapabilityBoundingSet_CAP_SYS_ADMIN"}
    assert added_by("amd-partitions.conf") == set()


def test_purging_keeps_the_hook_for_a_spec_in_any_cdi_dir(root):
    def purge():
        script = SOURCE / "packaging/debian/polydra.postrm"
        output("sh", script, "purge", env={**os.environ, "DPKG_ROOT": root})

    state = root / "var/lib/polydra"
    hook, spec = state / "backends/nvidia/polydra-cdi-hook", root / "srv/polydra-gpu_1234.json"
    for file in (hook, spec):
        file.parent.mkdir(parents=True)
        file.touch()
    (state / "cdi_dir").symlink_to(spec.parent)
    purge()
    assert hook.exists()
    other = spec.rename(spec.with_name("other.json"))
    purge()
    assert (state.exists(), other.exists()) == (False, True)


def test_the_man_page_has_every_command_and_flag(usr, commands):
    page = usr.prefix / "share/man/man1/polydra.1.gz"
    environment = {"PATH": os.environ["PATH"], "MANWIDTH": "200", "LC_ALL": "C"}
    shown = subprocess.run(
        ["man", "--warnings", "-l", page], env=environment, capture_output=True, text=True
    )
    assert (shown.returncode, shown.stderr) == (0, "")
    tags = re.findall(r"^ {7}(-\S+(?: -\S+)*)", shown.stdout, re.M)
    explained = set(re.split("[, ]+", " ".join(tags)))
    for words, (below, flags) in commands.items():
        assert below or f"\n   polydra {' '.join(words)} [" in shown.stdout
        assert set(flags) <= explained


def test_the_kubectl_plugin_has_its_completion_and_its_man_page(usr):
    offered = usr.shell("kubectl_complete-polydra ''", usr.prefix).splitlines()
    names = [line.split("\t")[0] for line in offered[:-1]]
    assert {"doctor", "bundle"} <= set(names)
    shown = usr.shell("man --warnings -l share/man/man1/kubectl-polydra.1.gz", usr.prefix)
    assert "warning:" not in shown and "--as-group" in shown
    assert all(f"\n   kubectl polydra {name} [" in shown for name in names)


def complete(usr, *words):
    """What bash would offer for the last word."""
    script = f"""
        source share/bash-completion/completions/polydra
        compopt() {{ echo files; }}
        COMP_WORDS=(polydra {" ".join(map(repr, words))}) COMP_CWORD={len(words)}
        $(complete -p polydra | cut -d' ' -f3)
        echo "${{COMPREPLY[@]}}"
    """
    return usr.shell(script, usr.prefix).split()


def test_bash_completes_every_command_and_flag(usr, commands):
    for words, (below, flags) in commands.items():
        assert complete(usr, *words, "") == (below or ["files"])
        assert complete(usr, *words, "-") == flags


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["c"], {"claims", "config"}),
        (["serve", "--mode", "d"], {"dra", "device-plugin"}),
        (["serve", "--log-format", "="], {"text", "json"}),
        (["serve", "--node-name", "=", "config", "--on-"], {"--on-unhealthy"}),
        (["serve", "--config", ""], {"files"}),
    ],
)
def test_bash_completes_values(usr, words, offered):
    assert set(complete(usr, *words)) == offered


def flattened(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def test_the_config_shows_every_key_with_its_default(usr, root):
    def effective(text):
        (root / "config.toml").write_text(text)
        places = f"--backend-dir {usr.backend_dir} --host-root . --state-dir state --kubeconfig ''"
        return usr.shell(f"polydra config check --config config.toml {places}", root)

    def values(text):
        return dict(flattened(tomllib.loads(effective(text))))

    shipped = (usr.prefix.parent / "etc/polydra/config.toml").read_text()
    assert tomllib.loads(shipped) == {}
    lines = re.findall(r"^#(\w.*)", shipped, re.M)
    defaults = "\n".join(line for line in lines if not line.endswith("# example"))
    assert values(defaults) == values("")

    everything = "\n".join(lines)
    assert " is not set" not in effective(everything)
    missing = set(values(everything)) - {line.split()[0] for line in lines}
    # Every backend has these, so the file shows them once.
    assert {key.split(".")[-1] for key in missing} == {"driver_name", "exclude"}
