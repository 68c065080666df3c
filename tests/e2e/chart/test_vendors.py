"""The vendors' backends on simulated hosts, with the access that the chart gives them."""

import os
from pathlib import Path

import pytest
import yaml
from harness.api import RESOURCE
from harness.build import SOURCE
from harness.chart import CommandError, run
from harness.cluster import PODS, Pod, request
from harness.furiosa_host import FuriosaHost
from harness.nvidia_host import NVIDIA, OPERATOR_ROOT, NvidiaHost
from harness.release import STATE, push_busybox_with
from harness.tpu_host import UNSAFE_INTERRUPTS, TpuHost
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal

TPU, TT, FURIOSA = "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"
DAC_OVERRIDE_AND_FOWNER = 0b1010
TPU_LOGS = Path("/tmp/tpu_logs")


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def run_example(node, name, directory="examples/tpu"):
    """Its claim and its pod's spec as shipped, but with the cluster's one image."""
    path = SOURCE / f"packaging/{directory}/{name}.yaml"
    run("kubectl", "apply", "--dry-run=server", "--validate=strict", "-f", path)
    template, workload, *_ = yaml.safe_load_all(path.read_text())
    node.api.create(f"{RESOURCE}/namespaces/default/resourceclaimtemplates", template)
    spec = workload["spec"].get("template", workload)["spec"]
    (main,) = spec["containers"]
    # A sandboxed test machine may not have the capabilities to give.
    for key in ("command", "args", "readinessProbe", "securityContext"):
        main.pop(key, None)
    main.update(name="main", image="localhost/busybox:test")
    node.api.create(PODS, {"metadata": {"name": name}, "spec": spec})
    return Pod(node.api, name).wait_until_running()


@pytest.fixture
def real_network_settings(node):
    """The cluster's own, which unlike plain files check who writes them."""
    target = node.host_root / "proc/sys/net"
    yield lambda: run("mount", "--bind", "/proc/sys/net", target)
    run("umount", "--lazy", target)


def test_three_vendors_and_googles_containers_work_with_an_unprivileged_agent(
    node, release, real_network_settings
):
    tpu = TpuHost(node.host_root, "v6e", 4)
    tpu.write("etc/google/env", "ACCELERATOR_TYPE: 'v6e-16'\nTOPOLOGY: '4x4'\n")
    tt, furiosa = TtHost(node.host_root), FuriosaHost(node.host_root, count=1)
    node.mirror_nodes()
    real_network_settings()
    stand_in = push_busybox_with(
        "google",
        {
            "/tpu_network_optimizer.sh": b"#!/bin/sh\nls /proc/sys/net /sys/module\n",
            "/vbar_control_agent_files/bin/vbar_control_agent": (
                b'#!/bin/sh\necho "$TPU_ON_GKE $*"; trap exit TERM; sleep inf & wait\n'
            ),
        },
    )
    names = ("networkOptimizer", "logCollector", "vbarControlAgent")
    with tt.beating(), furiosa.beating():
        release.install(
            hostPaths={"root": str(node.host_root)},
            kubeletPlugin={
                "tpu": {"envFilePath": "/etc/google/env"},
                "containers": {name: {"enabled": True, "image": stand_in} for name in names},
            },
        )
        claim = node.request_claim(
            request("a", TPU, count=None), request("b", TT), request("c", FURIOSA)
        )
        pod = node.create_pod(claim, securityContext={"runAsUser": 1234}).wait_until_running()
    assert pod.run("ls /dev/tenstorrent /dev/vfio/? /dev/rngd/npu0pe0-3 | grep -c .") == "7"
    assert pod.run("echo $TPU_TOPOLOGY $VBAR_CONTROL_SERVICE_URL") == "4x4 10.96.0.1:8353"

    assert release.capabilities() == DAC_OVERRIDE_AND_FOWNER
    assert Path("/proc/sys/net/ipv4/tcp_no_metrics_save").read_text() == "1\n"
    assert tpu.read(UNSAFE_INTERRUPTS) == "Y"
    assert release.kubectl("logs", "-c", "vbar-control-agent").startswith("true --logtostderr")

    pod.run("cd /tmp/tpu_logs; echo from libtpu >tpu_driver.INFO; mkdir -m 1700 own; : >own/file")
    wait_for(lambda: "from libtpu" in release.kubectl("logs", "-c", "tpu-log-collector"))
    pod.delete()
    wait_until_equal(lambda: [*node.leftovers(), *TPU_LOGS.iterdir()], [])


@pytest.fixture
def mount_driver_root(node):
    """As the GPU Operator's driver container does, once it has built the modules."""
    target = node.host_root / OPERATOR_ROOT.lstrip("/")
    target.mkdir(parents=True)
    yield lambda: run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", target)
    if target.is_mount():
        run("umount", "--lazy", target)


def test_nvidia_gpus_are_served_from_a_driver_root_that_is_mounted_after_the_agent_starts(
    node, release, mount_driver_root
):
    host = NvidiaHost(
        node.host_root, "h100", 2, driver_root=OPERATOR_ROOT, real_nodes=True, installed=False
    )
    host.show_to_runtime()
    # Any machine has these, which the pod mounts. This one has no /etc/tpu.
    for name in ("dev", "proc/sys/net", "sys/module"):
        host.path(name).mkdir(parents=True, exist_ok=True)
    release.install(
        hostPaths={"root": str(node.host_root)},
        backends={"nvidia": {"enabled": True, "health_interval_ms": 200}},
    )
    assert not node.devices(NVIDIA)

    mount_driver_root()
    host.install_driver()
    node.wait_for_devices(2, NVIDIA)
    pod = node.create_pod(containers=[{"resources": {"limits": {"nvidia.com/gpu": 1}}}])
    assert pod.wait_until_running().run("ls /dev/nvidia[0-9] /dev/nvidia-uvm | wc -l") == "2"
    assert list(STATE.rglob("polydra-cdi-hook"))
    pod.delete()
    wait_until_equal(node.leftovers, [])


@pytest.fixture
def kind_up(release, root):
    """kind needs a container engine, so two scripts pass its part on to this cluster."""
    write_script(
        root / "kind",
        """case "$1 $2" in
             "get nodes") echo polydra-control-plane; echo node-1 ;;
             "create cluster") kubectl config set-context kind-polydra \
               --cluster=kubernetes --user=kubernetes-super-admin ;;
             "load image-archive") ctr -n k8s.io images import "$5" ;;
           esac""",
    )
    write_script(
        root / "podman",
        """case $1 in
             exec) shift 3; exec "$@" ;;
             save) buildah push "$4" "docker-archive:$3:$4" ;;
           esac""",
    )
    variables = (f"PATH={root}:{os.environ['PATH']}", "CONTAINER_TOOL=podman")
    script = (SOURCE / "packaging/kind/up", "--set=image.pullPolicy=Never")
    return lambda *more: run("env", *variables, *more, *script)


def test_the_kind_script_leads_to_pods_with_tpus_and_fake_chips(node, kind_up):
    kind_up()
    jax = run_example(node, "jax")
    assert jax.run("echo $TPU_ACCELERATOR_TYPE; ls /dev/vfio | wc -l") == "v6e-8\n9"
    jax.delete()
    assert run_example(node, "vllm").env()["TPU_CHIPS_PER_HOST_BOUNDS"] == "2,2,1"
    assert node.run_pod().run("ls /dev/fake") == "0"


def test_the_kind_script_simulates_the_vendors_that_it_is_given(node, kind_up):
    with pytest.raises(CommandError, match="Cannot simulate 'tt,nvidia'"):
        kind_up("SIMULATE=tt,nvidia")
    kind_up("SIMULATE=fake")
    node.run_pod().delete()
    kind_up("SIMULATE=tt,furiosa")
    classes = run("kubectl", "get", "deviceclasses", "-o=name")
    assert (TPU in classes, "fake" in classes) == (False, False)
    assert run_example(node, "tt-pod", "kind").run("ls /dev/tenstorrent | wc -l") == "1"
    card = run_example(node, "one-card", "examples/furiosa")
    assert card.run("ls /dev/rngd/*mgmt | wc -l") == "1"

    # As the guide breaks and repairs chips, on a node that also has TPUs.
    kind_up("SIMULATE=tpu,tt,furiosa,fake")
    simulated = Path("/run/polydra/simulated/dev")

    def unhealthy():
        specs = [one["spec"] for one in node.api.get(f"{RESOURCE}/resourceslices")["items"]]
        return {s["driver"] for s in specs if any(d.get("taints") for d in s.get("devices", []))}

    run_example(node, "all-chips").delete()
    assert unhealthy() == set()
    for name in ("vfio/3", "tenstorrent/3", "rngd/npu3mgmt"):
        (simulated / name).unlink()
    wait_until_equal(unhealthy, {TPU, TT, FURIOSA})
    run(SOURCE / "packaging/kind/simulate", "tt,furiosa", "env")
    wait_until_equal(unhealthy, {TPU})
    run(SOURCE / "packaging/kind/simulate-tpus", "env")
    wait_until_equal(unhealthy, set())
