"""`kubectl polydra devices` and `why` beside the lists that they need. See docs/performance.md."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import quote

from harness.api import CLAIMS, RESOURCE, SLICES, Api, Object
from harness.api_server import ApiServer, documented_flags
from harness.furiosa_host import FuriosaHost
from harness.kubectl_plugin import PLUGIN
from harness.metadata_server import MetadataServer
from harness.node import Node
from harness.program import clean_environment
from harness.tainting import CLASSES, rules_have_selectors, rules_path, selectors
from harness.tpu_node import TPU, TpuNode

FURIOSA = "npu.furiosa.ai"
NODES, PODS = "/api/v1/nodes", "/api/v1/namespaces/default/pods"
STATES = "polydra.dev/devices"
# Of each hundred nodes, so many have Furiosa cards, and one has an unhealthy chip.
FURIOSA_NODES = 10
CONTINUE = re.compile(rb'"continue":"([^"]+)"')


def published_slices(root: Path, api: Api) -> dict[str, str]:
    """By driver, the JSON of what a real agent publishes for a node named `model`."""
    node = Node(root, api, "model")
    api.create(NODES, {"metadata": {"name": node.name}})
    FuriosaHost(node.host_root)
    node.install("furiosa")
    with MetadataServer() as metadata:
        tpu = TpuNode(node)
        tpu.use(metadata)
        try:
            tpu.serve("v6e", 8)
            node.wait_for_devices(60, FURIOSA)
            slices = {driver: json.dumps(node.slices(driver)) for driver in (TPU, FURIOSA)}
        finally:
            node.close()
    api.delete(SLICES)
    api.delete(f"{NODES}/{node.name}")
    return slices


def add_claim(api: Api, node: str, driver: str, devices: list[str]) -> None:
    name = f"{node}-{devices[0]}"
    request = {"name": "chips", "exactly": {"deviceClassName": driver, "count": len(devices)}}
    api.create(CLAIMS, {"metadata": {"name": name}, "spec": {"devices": {"requests": [request]}}})
    results = [{"request": "chips", "driver": driver, "pool": node, "device": d} for d in devices]
    status = {
        "allocation": {"devices": {"results": results}},
        "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
    }
    api.patch(f"{CLAIMS}/{name}/status", {"status": status})


def add_agent_pod(api: Api, node: str, running: bool) -> None:
    metadata = {
        "name": f"agent-{node}",
        "labels": {"app.kubernetes.io/name": "polydra", "app.kubernetes.io/component": "agent"},
        "annotations": {"polydra.dev/config": 'mode = "dra"\n'},
    }
    spec = {
        "nodeName": node,
        "containers": [{"name": "agent", "image": "polydra"}],
        "volumes": [{"name": "state", "hostPath": {"path": "/var/lib/polydra"}}],
    }
    api.create(PODS, {"metadata": metadata, "spec": spec})
    state: Object = {"running": {}} if running else {"waiting": {"reason": "CrashLoopBackOff"}}
    status = {"phase": "Running", "containerStatuses": [{"name": "agent", "state": state}]}
    api.patch(f"{PODS}/agent-{node}/status", {"status": status})


def add_node(api: Api, models: dict[str, str], number: int) -> None:
    name = f"node-{number}"
    driver = FURIOSA if number % 100 < FURIOSA_NODES else TPU
    resources = {"cpu": "96", "memory": "384Gi", "pods": "110"}
    status = {"conditions": [{"type": "Ready", "status": "True"}], "capacity": resources}
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    api.create(NODES, {"metadata": {"name": name, "labels": labels}, "status": status})
    add_agent_pod(api, name, running=number > 0)
    # Ids and serial numbers differ between nodes, as they would.
    text = models[driver].replace("41512C86", f"{number:08X}").replace("41512c86", f"{number:08x}")
    for index, model in enumerate(json.loads(text)):
        spec, annotations = model["spec"], model["metadata"].get("annotations", {})
        spec["nodeName"] = spec["pool"]["name"] = name
        if number % 100 == 99:
            states = json.loads(annotations[STATES])
            states[0].update(health="unhealthy", reason="its device node has gone")
            annotations[STATES] = json.dumps(states)
            spec["devices"][0]["taints"] = [{"key": f"{TPU}/unhealthy", "effect": "NoSchedule"}]
        labels = model["metadata"]["labels"]
        metadata = {"name": f"{name}-{index}", "labels": labels, "annotations": annotations}
        api.create(SLICES, {"metadata": metadata, "spec": spec})
    if driver == FURIOSA:
        add_claim(api, name, driver, [f"npu{card}-cores-0" for card in range(4)])
    else:
        add_claim(api, name, driver, ["2", "3", "4", "5"] if number % 100 < 99 else ["4", "5"])


def add_waiting_pod(api: Api) -> None:
    """Most TPU nodes have the four chips that it wants free, but not in one block."""
    api.create(
        CLASSES,
        {"metadata": {"name": TPU}, "spec": {"selectors": selectors(f'device.driver == "{TPU}"')}},
    )
    devices = {
        "requests": [{"name": "chips", "exactly": {"deviceClassName": TPU, "count": 4}}],
        "constraints": [{"matchAttribute": f"{TPU}/quad"}],
    }
    api.create(CLAIMS, {"metadata": {"name": "waiting"}, "spec": {"devices": devices}})
    spec = {
        "containers": [{"name": "main", "image": "none"}],
        "resourceClaims": [{"name": "chips", "resourceClaimName": "waiting"}],
        # No node controller runs to remove the taint that each new Node gets.
        "tolerations": [{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}],
    }
    api.create(PODS, {"metadata": {"name": "waiting"}, "spec": spec})


def add_rules(api: Api) -> None:
    address = 'device.attributes["resource.kubernetes.io"].pciBusID == "0000:9d:00.0"'
    for number in range(10):
        selector: Object = {"driver": FURIOSA, "pool": f"node-{number}", "device": "npu1"}
        if rules_have_selectors(api):
            selector = {
                "driver": FURIOSA,
                "pool": f"node-{number}",
                "selectors": selectors(address),
            }
        spec = {"deviceSelector": selector, "taint": {"key": "broken", "effect": "NoSchedule"}}
        api.create(rules_path(api), {"metadata": {"name": f"rule-{number}"}, "spec": spec})


def fetch_raw(api: Api, path: str) -> int:
    """Reads all pages of a list, as the plugin does, but parses nothing. Returns the bytes."""
    connection, size, more = api.connect(), 0, ""
    try:
        while True:
            connection.request("GET", f"{path}{'&' if '?' in path else '?'}limit=500{more}")
            response = connection.getresponse()
            page = response.read()
            assert response.status == 200, page
            size += len(page)
            if not (token := CONTINUE.search(page, 0, 2000)):
                return size
            more = f"&continue={quote(token[1])}"
    finally:
        connection.close()


def fetch_at_once(api: Api, paths: list[str]) -> int:
    with ThreadPoolExecutor(len(paths)) as threads:
        return sum(threads.map(partial(fetch_raw, api), paths))


def run_plugin(api: Api, command: str) -> bytes:
    environment = clean_environment({"KUBECONFIG": str(api.kubeconfig)})
    return subprocess.check_output(
        [PLUGIN, *command.split()], env=environment, stderr=subprocess.STDOUT
    )


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def measure(
    api: Api, command: str, paths: list[str], expected: dict[str, int], rounds: int
) -> None:
    """`expected` has words of the right answer, each with how often it occurs."""
    output, size = run_plugin(api, command).decode(), fetch_at_once(api, paths)
    assert {words: output.count(words) for words in expected} == expected, output[-3000:]
    times = [
        (
            seconds_of(lambda: run_plugin(api, command)),
            seconds_of(lambda: fetch_at_once(api, paths)),
        )
        for _ in range(rounds)
    ]
    own, floor = (statistics.median(column) for column in zip(*times, strict=True))
    ratios = sorted(one / other for one, other in times)
    print(
        f"{command}: {own:.2f} s, and {floor:.2f} s for its {size / 1e6:.0f} MB of lists: "
        f"a ratio of {own / floor:.2f}, from {ratios[0]:.2f} to {ratios[-1]:.2f} "
        f"in {rounds} rounds. The target of 2 is {'met' if own <= 2 * floor else 'missed'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hundreds", type=int, default=20, help="of nodes")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    hundreds = arguments.hundreds
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="polydra-")))
        server = ApiServer(root, *documented_flags())
        stack.callback(server.stop)
        server.wait_until_ready()
        api = server.api
        api.ensure("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
        models = published_slices(root, api)
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(partial(add_node, api, models), range(100 * hundreds)))
        add_rules(api)
        add_waiting_pod(api)

        common = [SLICES, f"{RESOURCE}/resourceclaims", NODES, rules_path(api)]
        agents = "/api/v1/pods?labelSelector=app.kubernetes.io/component%3Dagent"
        unstarted = "/api/v1/pods?fieldSelector=status.phase%3DPending,spec.nodeName!%3D"
        tpus, cards = hundreds * (100 - FURIOSA_NODES), hundreds * FURIOSA_NODES
        stale = {"CrashLoopBackOff": 1}
        for command, more, expected in (
            ("devices --unhealthy", [agents], {"\nnode-": hundreds, **stale}),
            ("devices", [agents], {"\nnode-": 8 * tpus + 4 * cards, **stale}),
            ("devices -o json", [agents], {'"node":': 8 * tpus + 60 * cards, **stale}),
            (
                "why waiting",
                [CLASSES, unstarted],
                {"enough devices are free": 1, "are not healthy": 1},
            ),
        ):
            measure(api, command, common + more, expected, arguments.rounds)


if __name__ == "__main__":
    main()
