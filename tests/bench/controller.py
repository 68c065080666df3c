"""The controller in a large cluster that exists only in the API. See docs/performance.md."""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from harness.accelerator_config import ONLY_FAKE, Config, install_crd
from harness.api import SLICES, Object
from harness.api_server import ApiServer, documented_flags
from harness.controller import Controllers
from harness.program import Program
from harness.tainting import Scene, selectors
from harness.waiting import wait_for

from .processes import cpu_seconds, family_of

CHIPS, PODS_ON_A_NODE, NODES_IN_A_RACK = 8, 5, 100
MB = 1e6


def devices_of(node: int, revision: int = 0) -> list[Object]:
    attributes = {"rack": {"int": node // NODES_IN_A_RACK}, "revision": {"int": revision}}
    return [{"name": f"chip-{chip}", "attributes": attributes} for chip in range(CHIPS)]


def add_node(scene: Scene, node: int) -> None:
    name = f"node-{node}"
    scene.api.create("/api/v1/nodes", {"metadata": {"name": name}})
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": scene.driver, "nodeName": name, "pool": pool, "devices": devices_of(node)}
    scene.api.create(SLICES, {"metadata": {"name": name}, "spec": spec})
    for chip in range(PODS_ON_A_NODE):
        Scene(scene.api, scene.namespace, name).holder(
            f"{name}-{chip}", devices=(f"{name}/chip-{chip}",)
        )


def add_large_pods(scene: Scene) -> None:
    container = {"name": "main", "image": "none", "args": [""] * 400_000}
    spec = {"nodeName": "node-0", "containers": [container]}
    pod = {"metadata": {"generateName": "large-"}, "spec": spec}
    for _ in range(50):
        scene.api.create(f"/api/v1/namespaces/{scene.namespace}/pods", pod)


def taint_rack(scene: Scene, rack: int) -> None:
    expression = f"device.attributes['{scene.driver}'].rack == {rack}"
    scene.rule({"selectors": selectors(expression)})


def cpu_at_rest(controller: Program) -> float:
    """Its CPU time, once that has all but stopped growing."""
    earlier, used = -1.0, cpu_seconds([controller.process.pid])
    while used - earlier > 0.002:
        time.sleep(1.5)
        earlier, used = used, cpu_seconds([controller.process.pid])
    return used


def measure_start(controllers: Controllers, label: str) -> Program:
    controller = controllers.start()
    controller.wait_for_log("eviction: running", timeout=300)
    used = cpu_at_rest(controller)
    print(f"{label}: {used:.1f} s of CPU, a peak of {controller.peak_memory() / MB:.0f} MB")
    return controller


def measure_slice_changes(scene: Scene, controller: Program, count: int = 50) -> None:
    before = cpu_at_rest(controller)
    for node in range(count):
        devices = devices_of(node, int(time.time()))
        scene.api.patch(f"{SLICES}/node-{node}", {"spec": {"devices": devices}})
        time.sleep(0.2)  # So that no pass serves two changes.
    each = (cpu_at_rest(controller) - before) / count
    print(f"A slice change under ten CEL rules: {1000 * each:.1f} ms of CPU")


def measure_evictions(scene: Scene, controller: Program, rack: int) -> None:
    def evicted() -> float:
        return sum(controller.metric("polydra_controller_evictions_total"))

    pods, earlier = NODES_IN_A_RACK * PODS_ON_A_NODE, evicted()
    servers = [pid for pid in family_of(os.getpid())[1:] if pid != controller.process.pid]
    own, theirs, started = cpu_at_rest(controller), cpu_seconds(servers), time.monotonic()
    taint_rack(scene, rack)
    wait_for(lambda: evicted() == earlier + pods, "the evictions", timeout=600)
    seconds = time.monotonic() - started
    own, theirs = cpu_seconds([controller.process.pid]) - own, cpu_seconds(servers) - theirs
    print(
        f"{pods} evictions: {pods / seconds:.0f} a second. Each took {1000 * own / pods:.1f} ms of "
        f"the controller's CPU, and {1000 * theirs / pods:.1f} ms of the API server's and etcd's. "
        f"The load average is {os.getloadavg()[0]:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--racks", type=int, default=20, help=f"of {NODES_IN_A_RACK} nodes each")
    racks = parser.parse_args().racks
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="polydra-")))
        server = ApiServer(root, *documented_flags())
        stack.callback(server.stop)
        server.wait_until_ready()
        controllers = Controllers(root, server.api)
        scene = Scene(server.api, controllers.namespace)
        install_crd(server.api)
        Config(server.api, "bench", backends=ONLY_FAKE)
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda node: add_node(scene, node), range(racks * NODES_IN_A_RACK)))
        for absent in range(racks, racks + 10):
            taint_rack(scene, absent)

        with ExitStack() as running:
            controller = measure_start(controllers, "Start")
            running.callback(controller.kill)
            measure_slice_changes(scene, controller)
            measure_evictions(scene, controller, 0)
        add_large_pods(scene)
        measure_start(controllers, "Start beside 50 pods of 1.2 MB").kill()


if __name__ == "__main__":
    main()
