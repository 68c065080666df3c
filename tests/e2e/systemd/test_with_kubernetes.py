"""The machine's own kubelet and containerd run pods for the cluster outside it."""

import base64
import json
import subprocess

import pytest
import yaml
from harness.vm import TIMEOUT
from harness.waiting import wait_for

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


def kubectl(*arguments, objects=()):
    done = subprocess.run(
        ["kubectl", *arguments], input=yaml.dump_all(objects), stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0
    return done.stdout


def wait(condition, name):
    kubectl("wait", "--for=create", name, f"--timeout={TIMEOUT}s")
    kubectl("wait", f"--for={condition}", name, f"--timeout={TIMEOUT}s")


@pytest.fixture(scope="module", autouse=True)
def kubelet(vm):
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


def run_pod(vm, name, script, resources, **spec):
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


def claim_one_of_each(drivers):
    api = {"apiVersion": "resource.k8s.io/v1"}
    objects, requests = [], []
    for number, driver in enumerate(drivers):
        selectors = [{"cel": {"expression": f'device.driver == "{driver}"'}}]
        metadata = {"name": driver}
        objects.append(
            {**api, "kind": "DeviceClass", "metadata": metadata, "spec": {"selectors": selectors}}
        )
        requests.append({"name": f"r{number}", "exactly": {"deviceClassName": driver}})
    spec = {"devices": {"requests": requests}}
    objects.append({**api, "kind": "ResourceClaim", "metadata": {"name": "chips"}, "spec": spec})
    kubectl("create", "-f-", objects=objects)


def test_dra_on_the_kubelets_credentials_through_an_upgrade(vm, service, vendors):
    drivers = ["fake.polydra.dev", "tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"]
    credentials = 'kubernetes.kubeconfig = "/etc/kubernetes/kubelet.conf"\n'
    service.start(BESIDE_THE_KUBELET + credentials + "backends.furiosa.partitions = []\n" + vendors)
    for driver in drivers:
        service.wait_for_journal(f"{driver}: registered with the kubelet")
    claim_one_of_each(drivers)
    seen = run_pod(
        vm,
        "dra",
        "mkdir -m 700 /tmp/tpu_logs/own; touch /tmp/tpu_logs/own/log; "
        "echo /dev/fake/* /dev/vfio/[0-9] /dev/tenstorrent/* /dev/rngd/*mgmt",
        {"claims": [{"name": "chips"}]},
        resourceClaims=[{"name": "chips", "resourceClaimName": "chips"}],
    )
    assert seen == ["/dev/fake/0", "/dev/vfio/0", "/dev/tenstorrent/0", "/dev/rngd/npu0mgmt"]

    held = "find /var/lib/polydra/drivers/*/claims /run/cdi /tmp/tpu_logs -type f | sort"
    before = vm.run(held)
    assert len(before.split()) == 2 * len(drivers) + 1
    service.install("newer")
    assert vm.run(held) == before
    kubectl("delete", "pod", "dra", f"--timeout={TIMEOUT}s")
    vm.wait_until(f'test -z "$({held})"')
    service.purge()


def test_device_plugin_with_credentials_from_an_exec_plugin(vm, service, share):
    config = yaml.safe_load((share / "kubelet.conf").read_text())
    user = config["users"][0]["user"]
    status = {
        "clientCertificateData": base64.b64decode(user.pop("client-certificate-data")).decode(),
        "clientKeyData": base64.b64decode(user.pop("client-key-data")).decode(),
    }
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    user["exec"] = {**version, "command": "/root/bin/login", "interactiveMode": "Never"}
    vm.write("/root/.kube/config", yaml.dump(config))
    vm.write(
        "/root/credential", json.dumps({**version, "kind": "ExecCredential", "status": status})
    )
    vm.write("/root/bin/login", "#!/bin/sh -e\ncp /root/credential ~/cache\ncat ~/cache\n", "755")

    service.start(f"""{BESIDE_THE_KUBELET}
        mode = "device-plugin"
        kubernetes.kubeconfig = "/root/.kube/config"
        kubernetes.device_plugins_dir = "/var/lib/kubelet/device-plugins"
        backends.fake.chips = 2""")
    wait(r"jsonpath={.status.allocatable.polydra\.dev/fake}=2", "node/node-2")
    seen = run_pod(vm, "plugin", "ls /dev/fake", {"limits": {"polydra.dev/fake": 2}})
    assert seen == ["0", "1"]

    vm.write("/run/polydra/fake/chip-1", "unhealthy")
    wait(r"jsonpath={.status.allocatable.polydra\.dev/fake}=1", "node/node-2")
    events = ["get", "events", "-A", "--field-selector=source=polydra", "-o=yaml"]
    wait_for(lambda: "chip-1" in kubectl(*events), "an event, sent as that user", TIMEOUT)
    assert vm.exists("/var/cache/polydra/cache")
    kubectl("delete", "pod", "plugin", f"--timeout={TIMEOUT}s")
