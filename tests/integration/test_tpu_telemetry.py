"""A TPU's readings, which come from libtpu in the pods that hold the chips."""

import contextlib
import re
import socket
from pathlib import Path

import pytest
from harness.api_server import free_port
from harness.build import SANITIZED
from harness.protobuf import message
from harness.tenant import reserve
from harness.tpu_node import TpuNode
from harness.tpu_workload import (
    DUTY_CYCLE,
    GIB,
    MEMORY_TOTAL,
    MEMORY_USED,
    TpuWorkload,
    busy,
    encode,
)
from harness.waiting import wait_for, wait_until_equal


class Machine:
    def __init__(self, node, cleanup):
        node.config["metrics"] = {"interval_seconds": 1}
        self.node, self.tpu, self.cleanup = node, TpuNode(node), cleanup
        self.port = free_port()

    def serve(self, chip, count, **settings):
        self.tpu.serve(chip, count, metrics_port=self.port, **settings)

    def hold(self, chips, *addresses):
        claim = self.tpu.claim(*chips)
        for address in addresses:
            reserve(self.node, claim, address)
        return self.node.container(self.tpu.kubelet.prepare(claim))

    def run(self, address, answers, **how):
        workload = TpuWorkload(address, self.port, answers, **how)
        self.cleanup.callback(workload.stop)
        return workload

    def process_file(self, name):
        return Path(f"/proc/{self.node.agent.hosts()['tpu']}/{name}").read_text()

    def read(self, name):
        pattern = rf'^polydra_device_{name}{{backend="tpu",device="(\w+)"}} (\S+)$'
        found = re.findall(pattern, self.node.agent.probe("/metrics")[1], re.MULTILINE)
        return {device: round(float(value), 6) for device, value in found}

    def wait_for(self, name, values):
        wait_until_equal(lambda: self.read(name), values)


@pytest.fixture
def machine(node):
    with contextlib.ExitStack() as cleanup:
        yield Machine(node, cleanup)


@pytest.mark.concurrency
def test_each_pod_speaks_for_its_own_chips_whatever_the_others_do(machine):
    machine.serve("v6e", 8)
    machine.run("127.0.0.2", busy([8, 9, 12, 13]))
    machine.hold("4567", "127.0.0.2")
    machine.run("127.0.0.3", dict.fromkeys(busy([0])))
    machine.hold("0", "127.0.0.3")
    # It takes connections, and says nothing at all.
    machine.cleanup.enter_context(socket.create_server(("127.0.0.4", machine.port)))
    machine.hold("1", "127.0.0.4")
    # Of two pods that share a claim, the first serves nothing.
    machine.run("127.0.0.6", busy([0], 10.0))
    machine.hold("2", "127.0.0.5", "127.0.0.6")

    machine.wait_for("runtime_up", {"0": 0, "1": 0, **dict.fromkeys("24567", 1)})
    machine.wait_for("utilization_ratio", {"2": 0.1, "4": 0.5, "5": 0.51, "6": 0.52, "7": 0.53})
    machine.wait_for(
        "memory_used_bytes", {"2": GIB, "4": GIB, "5": 2 * GIB, "6": 3 * GIB, "7": 4 * GIB}
    )
    assert (
        'polydra_backend_restarts_total{backend="tpu"} 0' in machine.node.agent.probe("/metrics")[1]
    )
    assert "workload" not in machine.node.agent.log


def test_what_cannot_be_true_is_left_out_and_the_rest_is_kept(machine):
    machine.serve("v6e", 4)
    workload = machine.run("127.0.0.2", busy([0, 1]))
    machine.hold("23", "127.0.0.2")
    machine.wait_for("utilization_ratio", {"2": 0.5, "3": 0.51})

    workload.answers = {
        **busy([0, 1]),
        DUTY_CYCLE: {0: float("nan"), 1: 1.0},
        MEMORY_USED: {0: -1, 1: 1},
    }
    wait_for(
        lambda: not machine.read("utilization_ratio") and not machine.read("memory_used_bytes")
    )
    machine.wait_for("memory_total_bytes", dict.fromkeys("23", 16 * GIB))

    # It speaks for chips that are not its own, sends garbage, and does not know one metric.
    workload.answers = {
        DUTY_CYCLE: busy([0, 1, 2, 3])[DUTY_CYCLE],
        MEMORY_TOTAL: b"\xff" * 100,
    }
    machine.wait_for("runtime_up", {"2": 0, "3": 0})


def test_a_tpu7x_chip_is_the_sum_of_its_cores(machine):
    machine.serve("tpu7x", 4, runtime_metrics=True)
    machine.run("127.0.0.2", busy([0, 1, 2, 3]))
    container = machine.hold("46", "127.0.0.2")
    ports = ",".join(str(machine.port + offset) for offset in range(4))
    assert container.env["TPU_RUNTIME_METRICS_PORTS"] == ports
    machine.wait_for("utilization_ratio", {"4": 0.505, "6": 0.525})
    machine.wait_for("memory_used_bytes", {"4": 3 * GIB, "6": 7 * GIB})


@pytest.mark.parametrize(
    ("padding", "gzip"), [(32 << 10, False), (128 << 20, False), (24 << 20, True)]
)
def test_an_answer_over_the_size_limit_is_refused_without_filling_memory(machine, padding, gzip):
    def peak_kib():
        return int(re.search(r"VmHWM:\s*(\d+)", machine.process_file("status"))[1])

    machine.serve("v6e", 1)
    machine.hold("0", "127.0.0.2")
    answer = encode(DUTY_CYCLE, {0: 50.0})
    workload = machine.run("127.0.0.2", {DUTY_CYCLE: answer})
    machine.wait_for("runtime_up", {"0": 1})
    before = peak_kib()

    # The padding is an unknown field, so that nothing but its size is wrong with the answer.
    workload.stop()
    workload = machine.run(
        "127.0.0.2", {DUTY_CYCLE: answer + message((9, bytes(padding)))}, gzip=gzip
    )
    wait_for(lambda: workload.calls > 6, "a third round of calls")
    assert machine.read("runtime_up") == {"0": 0}
    assert SANITIZED or peak_kib() - before < 16 << 10


def test_a_pod_is_asked_directly_whatever_proxy_the_environment_names(machine):
    proxy = machine.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
    machine.tpu.environment |= {"grpc_proxy": url, "no_grpc_proxy": "", "no_proxy": ""}
    machine.serve("v6e", 1)
    machine.run("127.0.0.2", busy([0]))
    machine.hold("0", "127.0.0.2")
    machine.wait_for("runtime_up", {"0": 1})


def test_grpc_is_loaded_only_once_a_workload_listens(machine):
    machine.serve("v6e", 1)
    machine.hold("0", "127.0.0.2")
    machine.wait_for("runtime_up", {"0": 0})
    assert "grpc" not in machine.process_file("maps")
    machine.run("127.0.0.2", busy([0]))
    machine.wait_for("runtime_up", {"0": 1})


def test_without_holders_the_host_itself_is_asked_if_metrics_are_turned_on(machine):
    machine.run("127.0.0.1", busy([0]))
    machine.serve("v6e", 1, runtime_metrics=True)
    machine.wait_for("utilization_ratio", {"0": 0.5})


def test_no_pod_is_asked_if_metrics_are_turned_off(machine):
    workload = machine.run("127.0.0.2", busy([0]))
    machine.serve("v6e", 1, runtime_metrics=False)
    machine.hold("0", "127.0.0.2")
    times = set()

    def has_read_again():
        text = machine.node.agent.probe("/metrics")[1]
        times.update(
            re.findall(r"^polydra_backend_readings_timestamp_seconds.*", text, re.MULTILINE)
        )
        return len(times) > 2

    wait_for(has_read_again)
    assert workload.calls == 0
