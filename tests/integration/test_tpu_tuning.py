"""The kernel parameters that the TPU backend sets, all below a simulated host_root."""

import os

import pytest
from harness.tpu_host import KERNEL_DEFAULTS, UNSAFE_INTERRUPTS
from harness.tpu_node import TpuNode

SOMAXCONN = "proc/sys/net/core/somaxconn"
NETWORK = {
    "proc/sys/net/core/optmem_max": "131072",
    SOMAXCONN: "4096",
    "proc/sys/net/ipv4/tcp_max_syn_backlog": "4096",
    "proc/sys/net/ipv4/tcp_no_metrics_save": "1",
    "proc/sys/net/ipv4/tcp_slow_start_after_idle": "0",
    "sys/module/tcp_cubic/parameters/hystart_detect": "2",
}
INTERRUPTS = {UNSAFE_INTERRUPTS: "Y"}


@pytest.fixture
def tpu(node):
    return TpuNode(node)


@pytest.mark.parametrize(
    ("chip", "count", "settings", "expected"),
    [
        ("v6e", 4, {}, NETWORK | INTERRUPTS),
        ("v4", 4, {}, NETWORK),
        ("v6e", 4, {"tune_network": False}, INTERRUPTS),
        ("v6e", 4, {"allow_unsafe_interrupts": False}, NETWORK),
        ("v6e", 0, {}, {}),
    ],
    ids=["vfio", "accel", "network-off", "interrupts-off", "no-chips"],
)
def test_only_what_is_needed_and_differs_is_written(node, tpu, chip, count, settings, expected):
    host = tpu.plug(chip, count)
    host.add_other_vfio_device(30)
    for name in KERNEL_DEFAULTS:
        os.utime(host.path(name), (0, 0))
    tpu.start(**settings)
    node.agent.wait_for_log("backend tpu .*: (serving|no devices)")
    written = [name for name in KERNEL_DEFAULTS if host.path(name).stat().st_mtime]
    assert {name: host.read(name) for name in written} == expected


def test_a_parameter_that_cannot_be_set_is_a_warning_and_an_absent_one_is_not_made(node, tpu):
    host = tpu.plug()
    for name in (SOMAXCONN, UNSAFE_INTERRUPTS):
        host.path(name).unlink()
    host.path(UNSAFE_INTERRUPTS).mkdir()
    tpu.start(devices=4)
    node.agent.wait_for_log("warn.*allow_unsafe_interrupts.*set it to Y on the host")
    assert not host.path(SOMAXCONN).exists()
    assert host.read("proc/sys/net/core/optmem_max") == "131072"
    assert tpu.kubelet.can_prepare(tpu.claim())
