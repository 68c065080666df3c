"""The commands beside a real kubelet and containerd, on the kubelet's own credentials."""

import json
import os
import re
import subprocess

import pytest
from harness.commands import Findings, listed
from harness.waiting import wait_for


@pytest.fixture
def machine(node):
    node.config["kubernetes"]["kubeconfig"] = f"{os.environ['CLUSTER_DIR']}/kubelet.conf"
    node.config["kubernetes"]["claim_status"] = False
    node.install("fake", chips=2)
    return node


def doctor(node, *flags):
    return Findings(node.command("doctor", "-o", "json", "--host-root=/", *flags))


def test_a_stuck_pod_is_explained_and_then_the_node_is_sound(machine):
    machine.serve()
    for chip in ("chip-0", "chip-1"):
        machine.tell_chip(chip, "fail-prepare")
    pod = machine.create_pod(machine.request_claim())
    wait_for(
        lambda: re.search(f"failing .*{pod.name}.*fail-prep", machine.command("claims").stdout)
    )
    assert f"of pod {pod.name} cannot be prepared" in doctor(machine).text("claims")
    for chip in ("chip-0", "chip-1"):
        machine.tell_chip(chip, None)
    pod.retry().wait_until_running()

    # The kubelet takes a while to forget an earlier test's device plugin.
    wait_for(lambda: "rivals" in doctor(machine).checks("ok"))
    findings = doctor(machine)
    assert findings.checks("failed", "warning", "skipped") == {"pci", "limits", "taint-rules"}
    assert "may not list deviceclasses" in findings.text("limits")
    assert re.match(r"ok: containerd \S+ reads CDI specs from /var/run/cdi", findings.text("cdi"))
    assert "system:node:node-1" in findings.text("api")
    assert doctor(machine, "--cdi-dir=/srv/cdi").checks("failed") == {"cdi"}

    def containers():
        devices = json.loads(machine.command("devices", "-o", "json").stdout)
        return [(one["pod"], one["container"]) for device in devices for one in device["holders"]]

    wait_for(lambda: containers() == [(pod.name, "main")])
    machine.agent.stop()
    assert containers() == [(pod.name, "main")]
    assert listed(machine.command("claims", "-o", "json"))[0]["pods"] == [pod.name]
    machine.start()


@pytest.mark.parametrize(("options", "fault"), [("ro", "read-only"), ("size=4k", "full")])
def test_a_disk_that_takes_no_record_is_named(machine, options, fault):
    machine.state_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", machine.state_dir], check=True)
    try:
        if fault == "full":
            (machine.state_dir / "filler").write_bytes(bytes(4096))
        expected = f"failed: the disk of {machine.state_dir} is {fault}"
        assert doctor(machine).text("state").startswith(expected)
    finally:
        subprocess.run(["umount", machine.state_dir], check=True)


def test_a_device_plugin_is_no_rival_of_itself_but_of_a_dra_driver(machine):
    machine.start("--mode=device-plugin").wait_until_ready()

    def advertised():
        return machine.api.get("/api/v1/nodes/node-1")["status"]["allocatable"]

    wait_for(lambda: advertised().get("polydra.dev/fake") == "2")
    findings = doctor(machine)
    assert findings.checks("failed", "warning") == set()
    assert {"registration", "rivals"} <= findings.checks("ok")
    elsewhere = doctor(machine, f"--state-dir={machine.root}/other")
    assert "failed: another device plugin offers polydra.dev/fake" in elsewhere.text("rivals")
