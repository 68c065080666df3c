"""Records the state and the public names of the build in $POLYDRA_BUILD. See README.md."""

import argparse
import json
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import grpc
from harness.api import Api, Object
from harness.api_server import ApiServer, documented_flags
from harness.controller import Controllers
from harness.go_tpu_driver import GoTpuDriver
from harness.kubelet import Claim, Refused
from harness.node import FAKE, Node, opaque
from harness.tenant import reserve
from harness.tpu_node import TPU
from harness.waiting import wait_for

from . import interfaces
from .machine import BOOT_ID, FURIOSA, ROOT_IN_SPECS, TT, Machine, simulated_machine

KEPT = (
    "state/**/*",
    "cdi/*",
    "control/setup/*",
    "kubelet/dra_manager_state",
    f"kubelet/plugins/{TPU}/checkpoint.json",
    BOOT_ID,
)
SETTLING_SECONDS = 10

Answers = dict[Claim, tuple[str, list[Any]]]  # Each claim's driver, and what its prepare gave.


@contextmanager
def new_machine(api: Api) -> Iterator[Machine]:
    with (
        tempfile.TemporaryDirectory(prefix="polydra-", dir="/tmp") as root,
        simulated_machine(Path(root), api) as machine,
    ):
        yield machine


def write_kubelet_checkpoint(node: Node, answers: Answers) -> None:
    """As Node.write_kubelet_state does, but for the claims of several drivers."""
    file, entries = node.kubelet_dir / "dra_manager_state", []
    for claim, (driver, devices) in answers.items():
        node.write_kubelet_state({claim: devices}, driver)
        data = json.loads(json.loads(file.read_text())["Data"])
        entries += data["ClaimInfoStateList"]
    data["ClaimInfoStateList"] = entries
    file.write_text(json.dumps({"Data": json.dumps(data), "Checksum": 0}))


def take_over_from_go_driver(machine: Machine) -> None:
    """Starts the agent, which adopts a claim of Google's driver and then releases it."""
    node = machine.node
    claim = node.claim(*"0123", driver=TPU)
    node.write_kubelet_state({claim: GoTpuDriver(node).prepare(claim)}, TPU)
    machine.start()
    wait_for(lambda: "topology" in machine.devices()["tpu/0"]["attributes"], "the topology")
    node.kubelet(TPU).unprepare(claim)
    node.write_kubelet_state({}, TPU)


def prepare_claims(node: Node) -> Answers:
    two_requests = ({"device": "chip-0", "request": "a"}, {"device": "chip-1", "request": "b"})
    claims = {
        node.claim(*two_requests, config=[opaque({"note": 'a "note", é'})]): FAKE,
        node.claim("chip-2-part-1"): FAKE,
        node.claim({"device": "chip-0", "adminAccess": True}): FAKE,
        node.claim(*"0123", driver=TPU, config=[opaque({"visible_chips": True}, TPU)]): TPU,
        node.claim("tt-0", driver=TT): TT,
        node.claim("npu0", driver=FURIOSA): FURIOSA,
    }
    for claim in claims:
        reserve(node, claim)
    return {one: (driver, node.kubelet(driver).prepare(one)) for one, driver in claims.items()}


def die_at_work(node: Node) -> None:
    """Kills the agent while one claim is half prepared and another awaits its cleanup."""
    kubelet, released = node.kubelet(), node.claim("chip-3")
    ended = [node.claim(f"chip-{number}") for number in (5, 6, 7)]
    kubelet.prepare_batch(released, *ended)
    kubelet.unprepare(*ended)  # The first release keeps their files as spares.
    node.tell_chip("chip-4", "hang")
    with suppress(Refused, grpc.RpcError):
        kubelet.prepare(node.claim("chip-4"), timeout=2)
    host = node.agent.hosts()["fake"]
    os.kill(host, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        pool.submit(kubelet.unprepare, released)
        wait_for(lambda: "releasing" in node.command("claims").stdout, "the claim's release")
        node.agent.kill()
    with suppress(ProcessLookupError):
        os.kill(host, signal.SIGKILL)
    node.tell_chip("chip-4", None)


def record_state(machine: Machine, release: Path) -> None:
    node = machine.node
    take_over_from_go_driver(machine)
    prepared = prepare_claims(node)
    write_kubelet_checkpoint(node, prepared)
    machine.tt.lose(3)
    machine.furiosa.lose(2)
    lost = ("tt/tt-2", "furiosa/npu2")
    wait_for(lambda: not any(machine.devices()[one]["present"] for one in lost), "the losses")
    identity = ("hardware_id", "present", "attributes", "capacity")
    devices = {name: {key: one[key] for key in identity} for name, one in machine.devices().items()}
    die_at_work(node)

    answers: Object = {"devices": devices, "claims": machine.ask("claims"), "prepared": {}}
    for claim, (_, answer) in prepared.items():
        answers["prepared"][claim.uid] = machine.containers(answer)
    text = json.dumps(answers, indent=1, sort_keys=True).replace(str(node.root), ROOT_IN_SPECS)
    (release / "answers.json").write_text(text + "\n")

    shutil.rmtree(release / "node", ignore_errors=True)
    root = os.fsencode(node.root)
    for file in (one for pattern in KEPT for one in node.root.glob(pattern) if one.is_file()):
        content = file.read_bytes()
        if file.parent == node.cdi_dir:
            content = content.replace(root, ROOT_IN_SPECS.encode())
        assert root not in content, f"{file} names the directory that it was made in"
        target = release / "node" / file.relative_to(node.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def record_names(api: Api, source: Path, release: Path) -> None:
    lists = {
        "commands": interfaces.commands(),
        "make-targets": interfaces.make_targets(source),
        "chart-values": interfaces.chart_values(source),
        "crd-fields": interfaces.crd_fields(source),
        "controller-json": interfaces.explain_fields(release),
    }
    with (
        new_machine(api) as machine,
        closing(Controllers(machine.node.root, api)) as controllers,
        interfaces.agent_at_work(machine) as agent,
        interfaces.controller_at_work(controllers) as controller,
    ):
        # There is no condition to wait for, since the names to expect are what is being recorded.
        time.sleep(SETTLING_SECONDS)
        lists |= {kind: read() for kind, read in (agent | controller).items()}
    (release / "names").mkdir(exist_ok=True)
    for kind, names in lists.items():
        # A line such as "x is string" says that x exists, so the line "x" would add nothing.
        lines = sorted(names - {one.partition(" is ")[0] for one in names if " is " in one})
        (release / f"names/{kind}.txt").write_text("".join(f"{line}\n" for line in lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", help="the directory to write, which must have settings/")
    parser.add_argument("source", type=Path, help="the release's source tree")
    arguments = parser.parse_args()
    release = Path(__file__).with_name(arguments.version)
    with tempfile.TemporaryDirectory() as directory:
        server = ApiServer(Path(directory), *documented_flags())
        try:
            server.wait_until_ready()
            labels = {"resource.kubernetes.io/admin-access": "true"}
            server.api.patch("/api/v1/namespaces/default", {"metadata": {"labels": labels}})
            with new_machine(server.api) as machine:
                record_state(machine, release)
            record_names(server.api, arguments.source, release)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
