"""From exec until a waiting pod is Running, with the real scheduler and kubelet."""

import os
import shutil
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from harness.api import Api
from harness.api_server import free_port
from harness.cluster import ClusterNode, request
from harness.nvidia_host import NVIDIA
from harness.waiting import wait_for

from ..arena import PEER, UNTHROTTLED, Arena, take_turns
from ..driver import Contender, Surroundings, confine, polydra_command
from ..results import Results, Target

TARGETS = {NVIDIA: Target(1, of_peer=True)}
# Longer than the kubelet's retry period, so that a stall is timed and does not end the run.
TIMEOUT_SECONDS = 150


def _forget_driver(node: ClusterNode, driver: str) -> None:
    """Leaves the kubelet as on a node where the driver has never run."""
    # Of every backend: the kubelet would keep trying a dead one, and back off for up to 2 minutes.
    for socket in (node.kubelet_dir / "plugins_registry").glob("*.sock"):
        socket.unlink()
    shutil.rmtree(node.kubelet_dir / "plugins" / driver, ignore_errors=True)
    metrics = f"/api/v1/nodes/{node.name}/proxy/metrics"
    wait_for(
        lambda: f"plugins_registry/{driver}".encode() not in node.api.request("GET", metrics),
        "the kubelet to unregister the driver",
    )


def _time_start(around: Surroundings, contender: Contender, name: str, delay: float) -> float:
    api = Api(Path(os.environ["KUBECONFIG"]))
    machine, driver = around.machine, around.machine.driver
    for parent in (around.memory, around.disk):
        (parent / name).mkdir()
    with ExitStack() as stack:
        node = ClusterNode(around.memory / name, api)
        stack.callback(node.close)
        node.root = around.disk / name
        node.state_dir = node.root / "state"
        host = machine.simulate(node)
        command = list(contender.peer_command) or polydra_command(node, f"127.0.0.1:{free_port()}")
        _forget_driver(node, driver)
        stack.callback(_forget_driver, node, driver)
        sandbox = confine(command, node, host, api.kubeconfig, around)
        stack.callback(sandbox.kill)

        node.add_class(driver, f'device.driver == "{driver}"')
        pod = node.create_pod(
            node.request_claim(request(driver=driver, count=len(machine.devices)))
        )
        stack.callback(pod.delete)
        pod.wait_until_unschedulable()
        time.sleep(delay)

        def is_running() -> bool:
            sandbox.require_running()
            return bool(pod.status["phase"] == "Running")

        started = sandbox.start()
        wait_for(is_running, f"the pod of {contender.name} to run", TIMEOUT_SECONDS)
        seconds = time.monotonic() - started
        seen = pod.run(f"ls {' '.join(machine.nodes)}").split()
        assert seen == list(machine.nodes), seen
    return seconds


def measure(arena: Arena, results: Results) -> None:
    count = arena.sizes.pod_starts
    times: dict[str, list[float]] = defaultdict(list)

    def start(contender: Contender, index: int) -> None:
        # The kubelet looks for drivers once a second, and the starts cover that cycle evenly.
        seconds = _time_start(arena.around, contender, f"{contender.name}{index}", index / count)
        times[contender.name].append(seconds)

    target = TARGETS.get(arena.around.machine.driver)
    # Starts are slow, so only one peer runs: the unthrottled one if a target is set against it.
    contenders = [one for one in arena.contenders if one.name != (PEER if target else UNTHROTTLED)]
    take_turns(count, [partial(start, one) for one in contenders], turn=1)
    what = "Start until a waiting pod runs"
    medians = {name: median(each) for name, each in times.items()}
    results.add(f"{what}, median", "s", medians, target)
    slowest = {name: max(each) for name, each in times.items()}
    results.add(f"{what}, slowest of {count}", "s", slowest)
