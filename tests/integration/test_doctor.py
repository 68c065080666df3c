"""`polydra doctor`: a healthy node passes, and each fault is found, with its fix."""

import json
import os
import re
import shutil
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from harness.api import SLICES
from harness.api_server import free_port, write_kubeconfig
from harness.build import BACKENDS, SOURCE
from harness.commands import Findings, polydra, tree
from harness.go_tpu_driver import GoTpuDriver
from harness.kubelet import Refused
from harness.node import FAKE, ODD
from harness.tpu_host import TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for

CRI = '[plugins."io.containerd.grpc.v1.cri"]'
CRI_2 = '[plugins."io.containerd.cri.v1.runtime"]'
CONTAINERD = "etc/containerd/config.toml"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def doctor(node, *flags):
    return Findings(node.command("doctor", "-o", "json", *flags))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def set_status(node, **status):
    node.api.patch(f"/api/v1/nodes/{node.name}/status", {"status": status})


def test_a_healthy_node_passes_every_check_and_its_slices_stay_unchanged(node, request):
    classes = "/apis/resource.k8s.io/v1/deviceclasses"
    spec = {"extendedResourceName": "tenstorrent.com/chip"}
    node.api.create(classes, {"metadata": {"name": node.name}, "spec": spec})
    request.addfinalizer(lambda: node.api.delete(f"{classes}/{node.name}"))
    TtHost(node.host_root)
    node.install("tt")
    directories = json.dumps([str(node.cdi_dir)])
    config = f"version = 2\n{CRI}\nenable_cdi = true\ncdi_spec_dirs = {directories}"
    write(node.host_root, {CONTAINERD: config})
    set_status(node, nodeInfo={"containerRuntimeVersion": "containerd://1.7.24"})
    node.start()
    node.kubelet("tenstorrent.com")
    node.agent.wait_until_ready()
    slices = node.slices(None)
    findings = doctor(node)
    assert findings.checks("failed", "warning", "skipped") == set()
    assert node.slices(None) == slices
    manual = (SOURCE / "docs/cli.md").read_text()
    assert [name for name in findings.checks("ok") if f"`{name}`" not in manual] == []
    assert node.command("doctor").stdout.endswith("\n16 ok, 0 failed, 0 warnings, 0 skipped\n")


def test_without_an_agent_it_says_what_it_cannot_know_and_creates_nothing(node):
    node.install("fake", chips=1)
    config = node.write_config()
    before = tree([node.root])
    findings = Findings(polydra("doctor", "-o", "json", "--config", config))
    assert tree([node.root]) == before
    assert findings.checks("failed") == {"agent", "registration"}
    assert "set kubernetes.kubelet_dir" in findings.text("registration")
    for check in ("cdi", "claims"):
        assert findings.text(check).startswith("skipped: could not check")


def test_wrong_settings_and_missing_backends_are_findings(node):
    assert "failed: no backend is enabled" in doctor(node).text("backends")
    node.install("fake", chps=1)
    assert re.fullmatch('failed: .*unknown key "chps".*', doctor(node).text())
    node.config["backends"] = {"fkae": {}, "fake": {"chips": 1, "exclude": ["chip-9"]}}
    findings = doctor(node)
    assert re.match("warning: .*nearest installed backend is fake", findings.text("config"))
    assert 'exclude has "chip-9"' in findings.text("backends")


def test_each_problem_of_a_running_agent_is_named(node):
    node.install("fake", chips=4, partitions=2)
    node.install("odd")
    node.install("broken", "without_entry")
    node.watches_plugins = False
    node.start()
    unregistered = f"failed: {FAKE}: the kubelet has not registered"
    wait_for(lambda: unregistered in doctor(node).text("registration"))
    fake, odd = node.kubelet(), node.kubelet(ODD)
    node.wait_for_devices(12)
    node.wait_for_devices(2, ODD)
    node.tell_chip("chip-0", "fail-prepare")
    failing, unreleased = node.claim("chip-0"), node.claim("chip-0", driver=ODD)
    with pytest.raises(Refused):
        fake.prepare(failing)
    odd.prepare(unreleased)
    node.tell_odd("fail unprepare")
    odd.unprepare(unreleased)
    for chip, order in {"chip-1": "degraded", "chip-2": "unhealthy", "chip-3": "gone"}.items():
        node.tell_chip(chip, order)
    wait_for(lambda: {"chip-1", "chip-2", "chip-3"} <= set(node.taints()))
    wait_for(lambda: "module is not loaded" in node.command("claims").stdout)
    write(node.state_dir, {f"drivers/{FAKE}/damaged/old.record.1": ""})
    findings = doctor(node)
    assert findings.checks("failed") == {"backends", "devices", "claims"}
    for check, pattern in [
        ("backends", "failed: .*does not export.*polydra backend check .*/broken.so"),
        ("devices", "failed: chip-3 of fake is unhealthy: .*vanished.*devices forget"),
        ("devices", "failed: chip-2 of fake is unhealthy: .*kubectl polydra drain"),
        ("devices", "warning: chip-1 of fake is degraded"),
        ("claims", f"failed: claim default/{failing.name} cannot be prepared: .*fail-prepare"),
        ("claims", f"failed: .*{unreleased.uid}. still blocks chip-0: .*--skip-cleanup"),
        ("state", "warning: .*old.record.1 was set aside"),
    ]:
        assert re.search(pattern, findings.text(check))
    assert "part" not in findings.text("devices")


def test_a_backend_restart_and_a_claim_stuck_in_prepare_are_warnings(node, kubelet):
    node.tell_chip("chip-0", "crash")
    claim = node.claim("chip-0")
    with pytest.raises(Refused):
        kubelet.prepare(claim)
    wait_for(lambda: "warning: backend fake is up, after restart" in doctor(node).text("backends"))
    node.tell_chip("chip-1", "hang")
    with ThreadPoolExecutor() as kubelet_thread:
        kubelet_thread.submit(kubelet.prepare, node.claim("chip-1"))
        wait_for(lambda: re.search("preparing +chip-1", node.command("claims").stdout))
        node.agent.kill()
    assert doctor(node).text("claims").startswith("skipped")
    for record in node.records():
        os.utime(record, (0, time.time() - 610))
    assert re.search("warning: .* preparing for 10 minutes.*forget", doctor(node).text("claims"))


def test_chips_without_their_kernel_driver_are_found(node):
    host = TtHost(node.host_root, count=2)
    TpuHost(node.host_root).add_other_vfio_device(9)
    for backend in ("tt", "tpu"):
        node.install(backend)
    assert doctor(node).text("pci").startswith("ok: 6 on the bus")
    host.unbind(1)
    expected = rf"failed: the chip at {host.address(1)} \(1e52:b140, .* no kernel driver.*modprobe"
    assert re.match(expected, doctor(node).text("pci"))
    shutil.rmtree(node.host_root / "sys")
    assert doctor(node).text("pci").startswith("skipped: could not check")


@pytest.mark.alpha_gates_off
def test_dropped_feature_gates_are_named_where_a_device_needs_them(node):
    node.install("fake", chips=1)

    def gates(*flags):
        return re.findall(r"DRA\w+", doctor(node, *flags).text("feature-gates"))

    assert gates() == ["DRADeviceTaints"]
    node.install("odd")
    node.tell_odd("shareable")
    assert gates("--fake-partitions=2")[1:] == ["DRAPartitionableDevices", "DRAConsumableCapacity"]
    assert gates("--mode=device-plugin") == []


def test_missing_rbac_permissions_are_named_until_the_example_role_is_granted(node, server):
    node.install("fake", chips=1)
    user = f"user-{uuid.uuid4().hex[:8]}"
    pem = str(server.authority.issue(user, "nobody"))
    cluster = {"server": server.url, "certificate-authority": str(server.authority.certificate)}
    config = write_kubeconfig(
        node.root / "k", cluster, {"client-certificate": pem, "client-key": pem}
    )
    text = doctor(node, f"--kubeconfig={config}").text("api")
    fatal, optional = text.splitlines()
    assert re.match(
        "failed: .*get resource .nodes.*list.*not get resourceclaims.*not delete", fatal
    )
    assert re.match("warning: .*create events.*get pods.*patch resourceclaims/status", optional)

    _, role, binding = yaml.safe_load_all((SOURCE / "packaging/examples/rbac.yaml").read_text())
    role["metadata"]["name"] = binding["metadata"]["name"] = binding["roleRef"]["name"] = user
    # From Kubernetes 1.36, associated-node verbs count only for a node-bound token.
    role["rules"][-1]["verbs"] = ["arbitrary-node:patch", "arbitrary-node:update"]
    node.api.create(f"{RBAC}/clusterroles", role)
    subjects = [{"kind": "User", "name": user}]
    node.api.create(f"{RBAC}/clusterrolebindings", {**binding, "subjects": subjects})
    wait_for(lambda: "api" in doctor(node, f"--kubeconfig={config}").checks("ok"))


def test_the_mode_decides_how_serious_an_unreachable_api_server_is(node):
    node.install("fake", chips=1)
    assert "has no Node named other" in doctor(node, "--node-name=other").text("api")
    cluster = {"server": f"https://127.0.0.1:{free_port()}"}
    flag = f"--kubeconfig={write_kubeconfig(node.root / 'k', cluster, {'token': 't'})}"
    for mode, status in {"dra": "failed", "device-plugin": "warning", "standalone": "skip"}.items():
        assert doctor(node, flag, f"--mode={mode}").text("api").startswith(status)
    assert doctor(node, "--kubeconfig=").text("api").startswith("failed: no API server is known")


def test_a_vendors_own_driver_is_a_rival_beside_an_agent_or_alone(node):
    TpuHost(node.host_root)
    node.install("tpu")
    (node.kubelet_dir / "plugins_registry").mkdir(parents=True)
    serving = r"failed: another DRA driver named tpu.google.com is serving \S+/dra.sock"
    with GoTpuDriver(node).serving():
        node.kubelet("tpu.google.com")
        assert re.match(f"{serving}.*go-.* is not Polydra's", doctor(node).text("rivals"))
        node.start().wait_for_log("another driver of this name")
        assert re.match(serving, doctor(node).text("rivals"))


def test_rivals_under_other_names_are_known_by_the_chips_address(node):
    address = TtHost(node.host_root).address(0)
    node.install("tt")

    def publish(driver, at):
        device = {"name": "d", "attributes": {"resource.kubernetes.io/pciBusID": {"string": at}}}
        pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": node.name, "pool": pool, "devices": [device]}
        node.api.create(SLICES, {"metadata": {"generateName": "s-"}, "spec": spec})

    publish("nic.example.com", "0000:99:00.0")
    set_status(node, allocatable={"example.com/nic": "1", "tenstorrent.com/chip": "0"})
    assert "rivals" in doctor(node).checks("ok")

    publish("vfio.example.com", address)
    resources = ("tenstorrent.com/chip", "tenstorrent.com/n150", "example.com/vm")
    set_status(node, allocatable=dict.fromkeys(resources, "1"))
    checkpoint = {"Data": {"RegisteredDevices": {"example.com/vm": [address]}}}
    write(node.kubelet_dir, {"device-plugins/kubelet_internal_checkpoint": json.dumps(checkpoint)})
    driver, plugins, suspect = doctor(node).text("rivals").splitlines()
    assert driver.startswith("failed: the DRA driver vfio.example.com also offers tt-0")
    assert re.match("failed: .*tt-0, as example.com/vm.*offers tenstorrent.com/chip", plugins)
    assert suspect.startswith(
        "warning: a device plugin of the same vendor offers tenstorrent.com/n"
    )
    assert "as example.com/vm" in doctor(node, "--kubeconfig=").text("rivals")


def doctor_without_cluster(root, *flags):
    """Runs doctor on a machine that has no API server."""
    directories = f"--backend-dir={root}", f"--host-root={root}", f"--state-dir={root}/state"
    return Findings(
        polydra("doctor", "-o", "json", *directories, f"--kubelet-dir={root}/k", *flags)
    )


def test_standalone_mode_skips_kubernetes_checks_and_finds_conflicting_cdi_specs(root):
    (root / "fake.so").symlink_to(BACKENDS / "fake.so")
    specs = {"polydra-x.json": "polydra.dev/fake", "near.yaml": "polydra.dev/fakes"}
    write(root / "cdi", {name: f"kind: {kind}" for name, kind in specs.items()})
    flags = "--mode=standalone", "--fake-chips=1", f"--cdi-dir={root}/cdi"
    findings = doctor_without_cluster(root, *flags)
    assert findings.checks("failed") == {"agent"}
    assert findings.checks("skipped") >= {"api", "feature-gates", "registration", "claims"}
    write(root / "cdi", {"vendor.json": '{"cdiVersion":"0.5.0","kind":"polydra.dev/fake"}'})
    assert re.match(
        r"failed: \S+/vendor.json also defines", doctor_without_cluster(root, *flags).text("rivals")
    )


def package(name, version):
    program = {"docker.io": "dockerd"}.get(name, name)
    status = f"Package: {name}\nStatus: install ok installed\nVersion: {version}\n\n"
    return {"var/lib/dpkg/status": status, f"usr/bin/{program}": "", "etc/passwd": ""}


def process(pid, *words, nested=False, parent=1):
    return {
        f"proc/{pid}/comm": words[0].rpartition("/")[2] + "\n",
        f"proc/{pid}/cmdline": "\0".join(words) + "\0",
        f"proc/{pid}/status": f"Name:\tx\nPPid:\t{parent}\nNSpid:\t{pid}"
        + ("\t1\n" if nested else "\n"),
        f"proc/{pid}/stat": f"{pid} (x) S" + " 0" * 30,
    }


ON = f"version = 2\n{CRI}\nenable_cdi = true\n"
IMPORTS = 'imports = ["/etc/containerd/conf.d/*.toml"]\n'
DROP_IN = "etc/containerd/conf.d/10.toml"
OLD, NEW = package("containerd", "1.7.24~ds1-6"), package("containerd", "2.1.4-1")
PODMAN_CONF = "etc/containers/containers.conf"
OFF = ON.replace("true", "false")
K3S, RKE2 = (f"var/lib/rancher/{name}/agent/etc/containerd/config.toml" for name in ("k3s", "rke2"))
# Docker's packages configure containerd like this.
DOCKERS = {CONTAINERD: 'disabled_plugins = ["cri"]', **process(5, "/usr/bin/containerd")}
OWN_SOCKET = {
    "c.toml": f"{OFF}[grpc]\naddress = '/var/run/own/c.sock'",
    **process(7, "containerd", "-c", "/c.toml"),
}
RUNTIMES = {
    "nothing visible": ({}, "skipped: could not check: neither containerd nor CRI-O"),
    "1.6": (package("containerd", "1.6.20~ds1-1"), "failed: containerd 1.6.20 has no CDI"),
    "1.7, no file": (OLD, "failed: .* off.*write version = 2, set enable_cdi"),
    "2, no file": (NEW, "ok: containerd 2.1.4 reads"),
    "any, on": ({CONTAINERD: ON}, "ok: "),
    "any, off": ({CONTAINERD: ON.replace("true", "false")}, "failed: .*CDI turned off"),
    "any, unset": ({CONTAINERD: "version = 2"}, "warning: .*unless it is 2.0 or later"),
    "format 3": ({CONTAINERD: "version = 3"}, "ok: "),
    "format 3, off": (
        {CONTAINERD: f"version = 3\n{CRI_2}\nenable_cdi = false"},
        "failed: .*v1.run",
    ),
    "1.7, replaced": (
        {**OLD, CONTAINERD: IMPORTS + ON, DROP_IN: f"version = 2\n{CRI}\nsandbox_image = 'x'"},
        f"failed: .*replaces the whole.*In /{DROP_IN}, set",
    ),
    "2, merged": (
        {**NEW, CONTAINERD: IMPORTS + ON + "cdi_spec_dirs = ['/a']", DROP_IN: ON},
        f"failed: .* from /a, but cdi_dir is /var/run/cdi.* in /{CONTAINERD}",
    ),
    "by way of /run": ({CONTAINERD: ON + "cdi_spec_dirs = ['/run/cdi/']"}, "ok: "),
    "no CRI": ({CONTAINERD: 'disabled_plugins = ["cri"]'}, "failed: .*CRI plugin disabled"),
    "not TOML": ({CONTAINERD: "version ="}, f"skipped: could not check: .*/{CONTAINERD}:1"),
    "its own file": (
        {
            CONTAINERD: ON,
            "c.toml": ON.replace("true", "false"),
            **process(7, "containerd", "--config=/c.toml"),
            **process(8, "containerd", "--config", "/var/run/docker/containerd/containerd.toml"),
            **process(9, "containerd", nested=True),
        },
        "failed: .*In /c.toml",
    ),
    "not restarted": (
        {CONTAINERD: ON, "proc/stat": "cpu 0\nbtime 1000\n", **process(7, "containerd")},
        "warning: .*has changed since containerd started",
    ),
    "k3s beside Docker": (
        {**DOCKERS, K3S: ON, **process(6, "k3s-server"), **process(7, "containerd", parent=6)},
        "ok: [^\n]*$",
    ),
    "k3s, off": (
        {K3S: "version = 2", **process(6, "k3s-agent"), **process(7, "containerd", parent=6)},
        f"warning: .*In a copy of /{K3S} named config.toml.tmpl .* restart k3s",
    ),
    "RKE2 beside Docker, with a template": (
        {
            **DOCKERS,
            RKE2: f"version = 3\n{CRI_2}\nenable_cdi = false\n[grpc]\naddress = '/run/k3s/c.sock'",
            RKE2.replace("config.toml", "config-v3.toml.tmpl"): "",
            **process(7, "containerd", "-c", f"/{RKE2}"),
            **process(8, "kubelet", "--container-runtime-endpoint=unix:///run/k3s/c.sock"),
        },
        "failed: .*In /var/lib/rancher/rke2/agent/etc/containerd/config-v3.toml.tmpl ",
    ),
    "the socket in the kubelet's drop-in": (
        {
            **DOCKERS,
            **OWN_SOCKET,
            "k.yaml": "containerRuntimeEndpoint: unix:///run/containerd/containerd.sock",
            "k.d/10.conf": "containerRuntimeEndpoint: unix:///run/own/c.sock",
            **process(8, "kubelet", "--config=/k.yaml", "--config-dir", "/k.d"),
        },
        "failed: .*In /c.toml",
    ),
    "the kubelet's default socket": (
        {**DOCKERS, **OWN_SOCKET, CONTAINERD: ON, **process(8, "kubelet")},
        "ok: ",
    ),
    "two, and no kubelet": ({**DOCKERS, **OWN_SOCKET}, "skipped: .*which of them the kubelet uses"),
    "CRI-O beside Docker": (
        {
            **DOCKERS,
            "etc/crio/crio.conf": "",
            **process(8, "kubelet", "--container-runtime-endpoint=unix:///var/run/crio/crio.sock"),
        },
        "ok: CRI-O reads[^\n]*$",
    ),
    "an idle CRI-O does not vouch for containerd": (
        {CONTAINERD: OFF, "etc/crio/crio.conf": "", **process(8, "kubelet")},
        "failed: containerd has CDI turned off",
    ),
    "CRI-O": ({"etc/crio/crio.conf": ""}, "ok: CRI-O reads"),
    "CRI-O, drop-in": (
        {"etc/crio/crio.conf.d/10": "[crio.runtime]\ncdi_spec_dirs = ['/etc/cdi']"},
        "failed: CRI-O reads CDI specs from /etc/cdi, but",
    ),
    "standalone: Podman 3": (package("podman", "3.0.1+dfsg1-3"), "failed: .*Upgrade Podman"),
    "standalone: Podman 4 ignores the key": (
        {**package("podman", "4.3.1+ds1-8"), PODMAN_CONF: "engine.cdi_spec_dirs = ['/a']"},
        "ok: Podman 4.3.1",
    ),
    "standalone: Podman 5.5": (package("podman", "5.5.1-1"), "warning: .*/etc/cdi alone"),
    "standalone: Podman appends": (
        {
            PODMAN_CONF: "engine.cdi_spec_dirs = ['/a']",
            f"{PODMAN_CONF}.d/1.conf": "engine.cdi_spec_dirs = ['/b', {append = true}]",
        },
        "failed: Podman reads CDI specs from /a and /b",
    ),
    "standalone: Docker 20": (package("docker.io", "20.10.24+dfsg1-1"), "failed: .*Upgrade Docker"),
    "standalone: Docker 26": (package("docker.io", "26.1.5-1"), 'failed: .*"cdi": true'),
    "standalone: Docker 28.2": (package("docker.io", "5:28.2.0-1"), "ok: "),
    "standalone: Docker, on": ({"etc/docker/daemon.json": '{"features": {"cdi": true}}'}, "ok: "),
    "standalone: one of two": (
        {PODMAN_CONF: "", "etc/docker/daemon.json": '{"features": {"cdi": false}}'},
        "ok: Podman.*\nwarning: Docker has CDI turned off",
    ),
    "device-plugin: off": ({CONTAINERD: ON.replace("true", "false")}, "warning: .*only for hooks"),
}


@pytest.mark.parametrize("case", RUNTIMES)
def test_a_runtimes_files_say_whether_it_reads_our_specs(root, case):
    files, expected = RUNTIMES[case]
    write(root, files)
    mode = case.partition(":")[0] if ":" in case else "dra"
    assert re.match(expected, doctor_without_cluster(root, f"--mode={mode}").text("cdi"))


def test_the_node_names_the_runtime_even_where_its_files_are_not_visible(node):
    node.install("fake", chips=1)
    for runtime, expected in {
        "containerd://1.6.20": "failed: containerd 1.6.20 has no CDI",
        "containerd://2.0.5": "skipped: could not check: containerd 2.0.5: .* is not visible",
        "docker://27.0.1": "skipped: could not check: the kubelet uses docker",
    }.items():
        set_status(node, nodeInfo={"containerRuntimeVersion": runtime})
        assert re.match(expected, doctor(node).text("cdi"))


@pytest.mark.parametrize(
    ("main", "imported"),
    [
        (ON, "version = 2"),
        (ON, f"version = 2\n{CRI}\nsandbox_image = 'x'"),
        (ON, f"version = 2\n{CRI_2}\nenable_cdi = false"),
        ("version = 2", f"{CRI}\nenable_cdi = true"),
        ("version = 2", f"imports = ['main.toml']\n{ON}"),
        ("[plugins.cri]\nenable_cdi = true", ""),
        (f"{CRI}\nenable_cdi = true", ""),
    ],
    ids=range(7),
)
def test_imports_are_read_as_containerd_itself_reads_them(node, main, imported):
    directory = node.root / "containerd"
    files = {"main.toml": f"imports = ['more.toml']\n{main}", "more.toml": imported}
    write(directory, files)
    dump = ["containerd", "--config", directory / "main.toml", "config", "dump"]
    enabled = (
        "enable_cdi = true"
        in subprocess.run(dump, capture_output=True, text=True, check=True).stdout
    )
    version = subprocess.run(
        ["containerd", "--version"], capture_output=True, text=True, check=True
    )
    write(node.root, {**process(7, "containerd", "-c", "/containerd/main.toml")})
    set_status(
        node, nodeInfo={"containerRuntimeVersion": f"containerd://{version.stdout.split()[2]}"}
    )
    text = doctor(node, f"--host-root={node.root}", "--cdi-dir=/etc/cdi").text("cdi")
    assert re.match("ok: " if enabled else "failed: .* has CDI turned off", text)
