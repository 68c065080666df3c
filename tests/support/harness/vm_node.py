"""The virtual machine as the node "node-2" of the cluster outside it, with its own kubelet."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from .api import Object
from .vm import TIMEOUT, Vm

KUBELET_DIR = "/srv/kubelet"
KUBELET = """
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
resolvConf: ""
"""
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
enable_cdi = true
sandbox_image = "localhost/busybox:test"
cni = { bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/pods" }
"""
NETWORK = '{"cniVersion": "0.4.0", "name": "none", "plugins": [{"type": "loopback"}]}'
BESIDE_THE_KUBELET = f'kubernetes.kubelet_dir = "{KUBELET_DIR}"\n'
KUBELETS_CREDENTIALS = 'kubernetes.kubeconfig = "/etc/kubernetes/kubelet.conf"\n'
DRIVERS = ["fake.polydra.dev", "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"]


def kubectl(*arguments: str, objects: Sequence[Object] = ()) -> str:
    done = subprocess.run(
        ["kubectl", *arguments], input=yaml.dump_all(objects), stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0
    return str(done.stdout)


def wait(condition: str, name: str) -> None:
    kubectl("wait", "--for=create", name, f"--timeout={TIMEOUT}s")
    kubectl("wait", f"--for={condition}", name, f"--timeout={TIMEOUT}s")


def add_node_files(share: Path) -> None:
    """Puts what `joined` needs into the directory that the machine will see as /mnt."""
    script = """
        mkdir bin
        cp -L $(which kubelet containerd containerd-shim-runc-v2 ctr) bin/
        ctr -n k8s.io images export busybox.tar localhost/busybox:test
        kubeadm kubeconfig user --config "$CLUSTER_DIR/kubeadm.yaml" --org system:nodes \
          --client-name system:node:node-2 >kubelet.conf"""
    subprocess.run(["bash", "-ec", script], cwd=share, check=True)


@contextmanager
def joined(vm: Vm) -> Iterator[None]:
    vm.write("/etc/kubelet.yaml", KUBELET)
    vm.write("/etc/containerd/config.toml", CONTAINERD)
    vm.write("/etc/cni/pods/none.conflist", NETWORK)
    vm.run("""
        install -D -m 600 /mnt/kubelet.conf /etc/kubernetes/kubelet.conf
        systemd-run -u containerd -p Type=notify -p Delegate=yes -E PATH=/mnt/bin:$PATH \
          /mnt/bin/containerd
        /mnt/bin/ctr -n k8s.io images import /mnt/busybox.tar""")
    vm.run(f"""systemd-run -u kubelet /mnt/bin/kubelet --config /etc/kubelet.yaml \
        --root-dir {KUBELET_DIR} --kubeconfig /etc/kubernetes/kubelet.conf""")
    wait("condition=Ready", "node/node-2")
    yield
    print(vm.run("journalctl -u kubelet -n 40; systemctl stop kubelet containerd"))


def simulate_vendors(vm: Vm) -> str:
    """Settings for the simulated chips in /mnt/host, on the machine's real kernel settings."""
    vm.run("""
        modprobe vfio_iommu_type1
        rm -rf /srv/host
        cp -a /mnt/host /srv/host
        cd /srv/host
        for real in proc/sys sys/module etc/kubernetes; do
          rm -rf $real
          mkdir -p $(dirname $real)
          ln -s /$real $real
        done
        find dev -type d -exec mkdir -p /{} ';'
        for node in $(find dev -type f); do [[ -e /$node ]] || mknod -m 666 /$node c 1 3; done""")
    return """
        host_root = "/srv/host"
        backends.fake.chips = 2
        backends.tpu.accelerator = "tpu-v6e-slice"
    """


def run_pod(vm: Vm, name: str, script: str, resources: Object, **spec: Any) -> list[str]:
    """Returns what the script printed. The pod keeps running."""
    container = {
        "name": "main",
        "image": "localhost/busybox:test",
        "command": ["sh", "-ec", f"{script}; echo end; exec sleep inf"],
        "resources": resources,
        "securityContext": {"runAsUser": 1000},
    }
    spec |= {"containers": [container], "hostNetwork": True, "terminationGracePeriodSeconds": 1}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    kubectl("create", "-f-", objects=[pod])
    wait("condition=Ready", f"pod/{name}")
    log = f"/var/log/pods/default_{name}_*/main/0.log"
    vm.wait_until(f"grep 'F end$' {log}")
    return vm.run(f"cut -d' ' -f4- {log}").split()[:-1]


def run_pod_with_one_of_each(vm: Vm, name: str) -> list[str]:
    """Returns the device nodes of a pod that claims from each of DRIVERS and writes a TPU log."""
    api = {"apiVersion": "resource.k8s.io/v1"}
    objects: list[Object] = []
    requests = []
    for number, driver in enumerate(DRIVERS):
        selectors = [{"cel": {"expression": f'device.driver == "{driver}"'}}]
        metadata = {"name": driver}
        objects.append(
            {**api, "kind": "DeviceClass", "metadata": metadata, "spec": {"selectors": selectors}}
        )
        requests.append({"name": f"r{number}", "exactly": {"deviceClassName": driver}})
    spec = {"devices": {"requests": requests}}
    objects.append({**api, "kind": "ResourceClaim", "metadata": {"name": name}, "spec": spec})
    kubectl("apply", "-f-", objects=objects)
    return run_pod(
        vm,
        name,
        "mkdir -m 700 /tmp/tpu_logs/own; touch /tmp/tpu_logs/own/log; "
        "for node in /dev/fake/* /dev/vfio/[0-9] /dev/tenstorrent/* /dev/rngd/*mgmt; "
        "do ls $node; done",
        {"claims": [{"name": "chips"}]},
        resourceClaims=[{"name": "chips", "resourceClaimName": name}],
    )
