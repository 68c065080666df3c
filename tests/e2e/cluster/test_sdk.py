"""A vendor's way from an installation to a running pod, by the commands of docs/backends.md."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness.build import SOURCE
from harness.installation import Installation
from harness.waiting import wait_for


def commands_under(heading):
    manual = (SOURCE / "docs/backends.md").read_text()
    section = manual.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))


@pytest.fixture
def follow(node, root):
    """Runs a part of the manual, beside an installed agent that sees the cluster's own /dev."""
    sdk = Installation.in_dir(root)
    node.backend_dir, node.host_root = sdk.backend_dir, Path("/")
    # They would look at this machine's real hardware.
    node.config["backends"] = {name: {"enabled": False} for name in ("tpu", "tt", "furiosa")}
    node.config["labels"] = {"feature_dir": str(root / "features")}
    images = ["localhost/busybox:test", "docker.io/library/busybox:stable"]
    subprocess.run(["ctr", "-n", "k8s.io", "images", "tag", "--force", *images], check=True)
    (root / "acme").mkdir()
    stand_ins = f"""
        sudo() {{ "$@"; }}
        polydra() {{ command polydra "$@" --config {root}/config.toml; }}
    """

    def follow(heading):
        environment = {"KUBECONFIG": os.environ["KUBECONFIG"], "HOME": str(root)}
        return sdk.shell(stand_ins + commands_under(heading), root / "acme", **environment)

    with sdk.as_agent():
        yield follow
    Path("/dev/acme0").unlink(missing_ok=True)
    node.api.delete("/apis/resource.k8s.io/v1/namespaces/default/resourceclaimtemplates")


def test_the_manual_leads_to_a_running_pod(node, follow):
    node.start()
    follow("2. Build the template")
    follow("3. Check it")
    follow("4. Give it to the agent")
    assert follow("5. Run a pod").endswith("/dev/acme0\nACME_CHIP_0=node-0\n")


def test_the_template_is_also_a_device_plugin(node, follow):
    node.config["mode"] = "device-plugin"
    node.start()
    for heading in ("2. Build the template", "3. Check it", "4. Give it to the agent"):
        follow(heading)

    def allocatable():
        return node.api.get("/api/v1/nodes/node-1")["status"]["allocatable"]

    wait_for(lambda: allocatable().get("example.com/acme") == "1", "the resource", timeout=60)
    pod = node.create_pod(containers=[{"resources": {"limits": {"example.com/acme": 1}}}])
    assert pod.wait_until_running().run("ls /dev/acme*") == "/dev/acme0"
