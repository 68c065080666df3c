"""A backend whose vendor has no hardware in the machine has no process, and no one can tell."""

import subprocess

from harness.build import POLYDRA
from harness.program import clean_environment
from harness.tpu_host import TpuHost
from harness.tpu_node import TPU
from harness.waiting import wait_until_equal

VENDORS = ("amd", "furiosa", "nvidia", "tpu", "tt")


def test_a_backend_has_a_process_only_once_its_hardware_has_appeared(node):
    def wait_for_processes(*backends):
        wait_until_equal(lambda: sorted(node.agent.hosts()), list(backends))

    host_bridge = node.host_root / "sys/bus/pci/devices/0000:00:00.0"
    host_bridge.mkdir(parents=True)
    (host_bridge / "vendor").write_text("0x8086\n")
    (host_bridge / "device").write_text("0x1237\n")
    for backend in VENDORS:
        node.install(backend)
    agent = node.start()
    agent.wait_for_log("no devices; idle", count=len(VENDORS))
    wait_for_processes()
    assert agent.probe("/readyz")[0] == 200
    assert agent.metric("polydra_backend_up") == [1] * len(VENDORS)

    # The NVIDIA backend watches /dev too, so it is resumed, and finds nothing.
    host = TpuHost(node.host_root, "v4", 4)
    # A chip that a scan finds before its device node has another name until then.
    chips = [f"accel{number}" for number in range(4)]
    wait_until_equal(lambda: sorted(node.devices(TPU)), chips)
    claim = node.claim(*chips, driver=TPU)
    assert len(node.container(node.kubelet(TPU).prepare(claim)).nodes) == 4
    node.kubelet(TPU).unprepare(claim)
    wait_for_processes("tpu")
    assert agent.log.count("no devices; idle") == len(VENDORS)
    assert agent.metric("polydra_backend_restarts_total") == [0] * len(VENDORS)

    for position in range(4):
        host.lose(position)
    lost = dict.fromkeys(chips, "unhealthy:NoSchedule")
    node.wait_for_taints(lost, TPU)

    # This one is suspended anew only after the TPU backend would have been.
    release = [POLYDRA, "backend", "release", "tt", "--config", node.write_config(), "--", "true"]
    subprocess.run(release, env=clean_environment({}), check=True, timeout=30)
    agent.wait_for_log("backend tt .*no devices; idle", count=2)
    wait_for_processes("tpu")
    assert node.taints(TPU) == lost
