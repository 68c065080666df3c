"""A cluster as Talos makes it: Pod Security is enforced by default, and /etc is read-only."""

import os
import re
from pathlib import Path

import pytest
from harness.accelerator_config import Config, wait_until_served
from harness.build import SOURCE
from harness.chart import CommandError, run
from harness.cluster import request
from harness.release import NAMESPACE, is_ready
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal

ENFORCE = "pod-security.kubernetes.io/enforce"
TPU = "tpu.google.com"


def documented_commands(page):
    """The page's first installation, for this registry and this machine's architecture."""
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (SOURCE / page).read_text())
    script = next(block for block in blocks if "helm install" in block)
    script = script.replace("amd64", run("dpkg", "--print-architecture").strip())
    # `run` has built the image with the same target, but without compiling again.
    script = script.replace("make image-build ", "make ")
    return script.replace("registry.example.com/team", os.environ["REGISTRY"])


@pytest.fixture
def read_only_etc(root):
    """Of the cluster's own mount namespace. It has neither tpu nor kubernetes in it."""
    view = root / "view"
    for name in ("view", "upper", "work"):
        (root / name).mkdir()
    layers = f"lowerdir=/etc,upperdir={root}/upper,workdir={root}/work"
    run("mount", "-t", "overlay", "-o", layers, "overlay", view)
    run("rm", "-rf", view / "tpu", view / "kubernetes")
    run("mount", "--bind", "--make-private", "--read-only", view, "/etc")
    try:
        with pytest.raises(OSError, match="Read-only"):
            Path("/etc/tpu").mkdir()
        yield
    finally:
        run("umount", "--lazy", "/etc", view)


def test_the_documented_commands_work_and_helm_says_what_others_lack(read_only_etc, node, release):
    run("kubectl", "delete", "namespace", NAMESPACE, "--ignore-not-found")
    assert f"namespace {NAMESPACE} {ENFORCE}=privileged" in release.apply()
    wait_for(lambda: 'violates PodSecurity "restricted' in release.events(), "the refusal")
    run("kubectl", "label", "namespace", NAMESPACE, f"{ENFORCE}=baseline")
    with pytest.raises(CommandError, match=f"level baseline.*{ENFORCE}=privileged"):
        release.apply()
    release.uninstall()
    run("kubectl", "delete", "namespace", NAMESPACE)

    output = run("env", "-C", SOURCE, "sh", "-ec", documented_commands("README.md"))
    assert ENFORCE not in output
    release.wait_until_rolled_out()
    assert not re.search("warning|error", release.kubectl("logs"))


@pytest.mark.parametrize("by_config", [False, True], ids=["chart", "config"])
def test_tpu_env_is_read_where_it_exists_and_no_more_of_etc(
    read_only_etc, node, release, by_config
):
    release.make_namespace()
    tpu = TpuHost(node.host_root, "v6e", 4)
    tpu.write("etc/tpu/tpu-env", "ACCELERATOR_TYPE: 'v6e-16'\nTOPOLOGY: '4x4'\n")
    tpu.write("etc/kubernetes/admin.conf", "a key")
    node.mirror_nodes()
    values = {"hostPaths": {"root": str(node.host_root)}}
    if by_config:
        controller = {"enabled": True, "replicas": 1}
        release.apply(**values, kubeletPlugin={"enabled": False}, controller=controller)
        wait_until_served(node.api)
        Config(node.api, "tpus")
    else:
        release.apply(**values)
    try:
        wait_until_equal(lambda: [*map(is_ready, release.agents())], [True], timeout=90)
        pod = node.create_pod(node.request_claim(request("a", TPU, count=None)))
        assert pod.wait_until_running().env()["TPU_TOPOLOGY"] == "4x4"
        pod.run("echo written >/tmp/tpu_logs/log")
        assert [log.read_text() for log in Path("/tmp/tpu_logs").glob("*/log")] == ["written\n"]
        seen = Path(f"/proc/{release.pid(release.agent)}/root/host/etc")
        assert [str(path.relative_to(seen)) for path in seen.rglob("*")] == ["tpu", "tpu/tpu-env"]
        pod.delete()
    finally:
        release.remove_configs()
