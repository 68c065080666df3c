"""The SDK's C++ example under a real agent, on the machine that its own script makes."""

import shutil
import subprocess
import uuid

import pytest
from harness.build import BUILD, SOURCE
from harness.commands import listed
from harness.kubelet import Refused
from harness.node import opaque
from harness.waiting import wait_until_equal

WIDGET = "widget.example.com"


@pytest.fixture
def chip(node):
    """The PCI directory of widget-0."""
    subprocess.run([SOURCE / "sdk/example/simulate", node.host_root], check=True)
    shutil.copy(BUILD / "sdk/widget.so", node.backend_dir)
    return node.host_root / "sys/bus/pci/devices/0000:01:00.0"


def config(priority):
    header = {"apiVersion": f"{WIDGET}/v1", "kind": "WidgetConfig"}
    return [opaque({**header, "scheduling": {"priority": priority}}, WIDGET)]


def test_the_example_splits_a_chip_for_its_holders_and_shares_a_part(node, chip):
    def share(device, **more):
        result = {"device": device, "shareID": str(uuid.uuid4())}
        amounts = {"memory": "4Gi", "shares": "1"}
        return node.claim({**result, "consumedCapacity": amounts}, driver=WIDGET, **more)

    def state():
        return (chip / "mode").read_text().strip(), (chip / "clear").read_text().strip()

    node.config["backends"]["widget"] = {"shares": 2}
    node.start()
    memory = node.wait_for_devices(14, WIDGET)["widget-0-quarter-3"]["capacity"]["memory"]
    assert (memory["value"], memory["requestPolicy"]["default"]) == ("8Gi", "4Gi")
    kubelet = node.kubelet(WIDGET)
    with pytest.raises(Refused, match="it must be low, normal or high"):
        kubelet.prepare(share("widget-0-quarter-3", config=config("urgent")))
    assert state() == ("1", "")

    first = share("widget-0-quarter-3", config=config("high"))
    container = node.container(kubelet.prepare(first))
    assert container.nodes["/dev/widget0-quarter-3"]["fileMode"] == 0o666
    assert container.env["WIDGET_PRIORITY"] == "high"
    assert container.env["WIDGET_MEMORY_LIMITS"] == f"/dev/widget0-quarter-3={4 << 30}"
    second, neighbour = share("widget-0-quarter-3"), share("widget-0-quarter-1")
    kubelet.prepare(second)
    assert state() == ("4", "")
    kubelet.prepare(neighbour)
    assert state() == ("4", "1")

    kubelet.unprepare(first, neighbour)
    assert state() == ("4", "1")
    kubelet.unprepare(second)
    assert state() == ("1", "1")
    kubelet.prepare(share("widget-0-half-0"))
    assert state() == ("2", "1")


def test_the_example_knows_a_silent_chip_after_a_restart_and_resets_it(node, chip):
    def health():
        devices = listed(node.command("devices", "-o", "json"))
        return {d["hardware_id"]: d["health"] for d in devices if d["name"].endswith("-half-1")}

    node.start()
    node.wait_for_devices(14, WIDGET)
    node.agent.stop()
    for name in ("serial", "state"):
        (chip / name).unlink()
    node.start()
    wait_until_equal(health, {"W1000-half-1": "unhealthy", "W1001-half-1": "healthy"})
    node.agent.wait_for_log("the chip does not answer")
    assert node.command("devices", "reset", "widget-0").returncode == 0
    assert (chip / "reset").read_text() == "1\n"
