"""packaging/gce/cluster, with its steps for the VMs really run and this cluster as their result.

A VM is a directory that is mounted as /etc. Programs that would install or start something only
record their call. kubeadm is real for the phases that write files, and is given this cluster's CA.
"""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from harness.api_server import documented_flags
from harness.build import SOURCE
from harness.chart import Rendered, run
from harness.release import push_busybox_with
from harness.tpu_host import TpuHost
from harness.workstation import BASICS, GCE_CLUSTER, Programs, Workstation, commands_of

API_ADDRESS = "10.96.0.1"
KUBEADM = """
echo "kubeadm $*" >>/etc/calls
case $1 in
  init)
    [ ! -e /etc/kubernetes ] || {{ echo "/etc/kubernetes is not empty" >&2; exit 1; }}
    mkdir -p /etc/kubernetes/pki
    cp {pki}/ca.crt {pki}/ca.key /etc/kubernetes/pki
    if rm {root}/init-fails 2>/dev/null; then exit 1; fi
    {kubeadm} "$@" --help >/dev/null &&
      {kubeadm} config validate --config "$3" &&
      {kubeadm} init phase kubeconfig admin --config "$3" &&
      {kubeadm} init phase control-plane all --config "$3" ;;
  token) exec {kubeadm} "$@" --kubeconfig /etc/kubernetes/admin.conf ;;
  # With --help, kubeadm checks the flags and does nothing else.
  *) {kubeadm} "$@" --help >/dev/null && if [ "$1" = reset ]; then rm -rf /etc/kubernetes; fi ;;
esac"""
# Answers as vLLM does: /health with 200, and a completion only for the model that it was given.
VLLM = b"""#!/bin/sh
if [ "$1" = serve ]; then
  trap exit TERM
  MODEL=$2 nc -ll -p "${3#--port=}" -e /bin/vllm & wait
  exit 1
fi
read -r method path _
while read -r key value && [ "${#key}" -gt 1 ]; do
  [ "$key" != Content-Length: ] || length=${value%?}
done
case "$method $path $(head -c "${length:-0}")" in
  "GET /health "*|"POST /v1/completions "*\\""$MODEL"\\"*) status="200 OK" ;;
  *) status="404 Not Found" ;;
esac
printf 'HTTP/1.0 %s\\r\\n\\r\\n%s from %s\\n' "$status" "$status" "$(echo /dev/vfio/?)"
"""


class Vm:
    def __init__(self, user, name):
        self.key = f"compute instances/us-east5-b/polydra-{name}"
        self.etc = user.root / "vms" / user.resources()[self.key]["id"]

    def take_calls(self):
        calls = (self.etc / "calls").read_text().splitlines()
        (self.etc / "calls").write_text("")
        return calls

    def take_verbs(self):
        return [" ".join(call.split()[:2]) for call in self.take_calls()]


@pytest.fixture
def user(root, release):
    home = root / "user"
    user = Workstation(home, API_ADDRESS)
    user.programs.add_real("helm kubectl sleep curl")
    on_vm = Programs(home / "vm-bin", f"{BASICS} cp touch true ctr")
    on_vm.add_script("sudo", 'exec "$@"')
    for name in ("apt-get", "apt-mark", "curl", "modprobe", "sysctl", "systemctl"):
        on_vm.add_script(name, f'echo "{name} $*" >>/etc/calls')
    pki, kubeadm = Path(os.environ["CLUSTER_DIR"], "pki"), shutil.which("kubeadm")
    on_vm.add_script("kubeadm", KUBEADM.format(pki=pki, root=home, kubeadm=kubeadm))
    user.programs.add_script(
        "ssh-session",
        f"""export PATH={os.environ["PATH"]}
        mkdir -p {home}/vms/$1
        exec unshare --mount sh -ec 'mount --bind "$0" /etc; PATH=$1 exec sh -c "$2"' \\
          {home}/vms/$1 {on_vm.directory} "$2" """,
    )
    # Under a name that no registry has, so that only the script can have brought it to the node.
    user.programs.add_script(
        "podman",
        f"""export PATH={os.environ["PATH"]}
        export CONTAINERS_STORAGE_CONF={os.environ["CONTAINERS_STORAGE_CONF"]}
        case $1 in
          image) echo amd64 ;;
          save) buildah push "{os.environ["REGISTRY"]}/${{4#localhost/}}" "docker-archive:$3:$4" ;;
        esac""",
    )
    (home / "cni.yaml").write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cni}")
    user.environment["CNI_MANIFEST"] = str(home / "cni.yaml")
    user.environment["KUBERNETES_VERSION"] = run("kubeadm", "version", "-o=short").strip()[1:]

    # A whole `kubeadm init` makes this binding, and serves on this port.
    binding = ("clusterrolebinding", "kubeadm-admins")
    run(
        "kubectl",
        "create",
        *binding,
        "--clusterrole=cluster-admin",
        "--group=kubeadm:cluster-admins",
    )
    forward = ["busybox", "nc", "-ll", "-p", "6443", "-e", "busybox", "nc", API_ADDRESS, "443"]
    with subprocess.Popen(forward) as forwarder:
        yield user
        forwarder.kill()
    run("kubectl", "delete", *binding)


def check_what_the_vms_were_given(control_plane, tpu):
    for vm in (control_plane, tpu):
        dump = run("containerd", "--config", vm.etc / "containerd/config.toml", "config", "dump")
        cri = tomllib.loads(dump)["plugins"]["io.containerd.grpc.v1.cri"]
        assert cri["enable_cdi"]
        assert cri["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"]

    def flags(program):
        pod = yaml.safe_load(
            (control_plane.etc / f"kubernetes/manifests/{program}.yaml").read_text()
        )
        return set(pod["spec"]["containers"][0]["command"])

    gates, apis = documented_flags("1.34")
    assert {f"--feature-gates={gates}", f"--runtime-config={apis}"} <= flags("kube-apiserver")
    assert {f"--feature-gates={gates}", "--cluster-cidr=10.244.0.0/16"} <= flags(
        "kube-controller-manager"
    )
    assert f"--feature-gates={gates}" in flags("kube-scheduler")
    *_, kubelet = yaml.safe_load_all((control_plane.etc / "polydra-gce/kubeadm.yaml").read_text())
    assert kubelet["featureGates"] == {gate.partition("=")[0]: True for gate in gates.split(",")}


def ask_vllm_as_the_guide_says(user):
    example = "packaging/examples/tpu/vllm.yaml"
    objects = list(yaml.safe_load_all((SOURCE / example).read_text()))
    (container,) = objects[1]["spec"]["template"]["spec"]["containers"]
    container["image"] = push_busybox_with("vllm", {"/bin/vllm": VLLM})
    del container["securityContext"]  # A sandboxed test machine may not have these to give.
    (user.root / "vllm.yaml").write_text(yaml.safe_dump_all(objects))
    commands = commands_of("gke.md", "vLLM").replace(example, str(user.root / "vllm.yaml"))
    try:
        script = f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{commands}"
        return user.run("bash", "-ec", script, KUBECONFIG=str(user.kubeconfig)).stdout
    finally:
        run("kubectl", "delete", "--ignore-not-found", "-f", user.root / "vllm.yaml")


def test_the_script_leads_to_a_served_request_despite_a_failure_and_a_lost_vm(node, user):
    TpuHost(node.host_root, "v6e", 4)
    node.mirror_nodes()
    up = (
        *(GCE_CLUSTER, "up", "--yes", f"--set=hostPaths.root={node.host_root}"),
        "--set=kubeletPlugin.containers.vbarControlAgent.enabled=false",  # It needs real chips.
    )
    (user.root / "init-fails").touch()
    assert "The cluster is unfinished" in user.run(*up).stderr
    control_plane, tpu = Vm(user, "control-plane"), Vm(user, "tpu")
    version = user.environment["KUBERNETES_VERSION"]
    for vm in (control_plane, tpu):
        packages = f"containerd kubelet={version}-* kubeadm={version}-*"
        assert any(call.endswith(packages) for call in vm.take_calls())

    assert user.run(*up).returncode == 0
    assert control_plane.take_verbs() == ["kubeadm reset", "kubeadm init", "kubeadm token"]
    assert tpu.take_verbs() == ["kubeadm reset", "kubeadm join"]
    check_what_the_vms_were_given(control_plane, tpu)
    answer = "200 OK from /dev/vfio/0 /dev/vfio/1 /dev/vfio/2 /dev/vfio/3"
    assert answer in ask_vllm_as_the_guide_says(user)

    assert user.run(*up).returncode == 0
    assert (control_plane.take_verbs(), tpu.take_verbs()) == (["kubeadm token"], [])
    refused = user.run(*up, KUBERNETES_VERSION="1.99.0")
    assert f"This VM has Kubernetes {version}, not 1.99.0" in refused.stderr

    (tpu.etc / "polydra-gce/joined").write_text("sha256:the CA of an earlier control plane")
    assert user.run(*up).returncode == 0
    assert tpu.take_verbs() == ["kubeadm reset", "kubeadm join"]
    control_plane.take_calls()

    user.gcloud("compute instances delete polydra-tpu --zone=us-east5-b")
    assert user.run(*up).returncode == 0
    assert Vm(user, "tpu").take_verbs()[-1] == "kubeadm join"
    assert control_plane.take_verbs() == ["kubeadm token"]

    assert user.run(GCE_CLUSTER, "down").returncode == 0
    assert user.resources() == {}


def test_the_values_start_googles_vbar_agent():
    containers = Rendered(f"--values={SOURCE}/packaging/gce/values.yaml").pod["containers"]
    assert "vbar-control-agent" in [one["name"] for one in containers]
