"""Measures Polydra, beside a peer if one is given."""

import argparse
import dataclasses
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

from harness.api import Object
from harness.build import BUILD
from harness.metadata_server import MetadataServer

from .arena import SMOKE, Arena, Sizes, contenders_with
from .chart import chart
from .driver import Surroundings
from .machines import TPU_ENV, Gpus, Machine, Mock, Tpus
from .results import Results, table
from .sandbox import Unconfined, cluster_dir, cluster_paused
from .sections import growth, idle, loss, memory, pod_start, prepare, requests, start
from .server import Server
from .timing import Stopwatch

SECTIONS = {
    section.__name__.rpartition(".")[2]: section.measure
    for section in (prepare, start, pod_start, loss, memory, idle, growth, requests)
}
FOR_NVIDIA = ("prepare", "start", "pod_start", "memory")
# NVIDIA's plugin is slower than Google's driver, and claims of two sizes are timed.
SIZES_FOR_NVIDIA = Sizes(prepares=500, pod_starts=10)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run BUILD", description=__doc__)
    add = parser.add_argument
    add("peer", nargs="?", type=Path, metavar="PEER", help="the vendor's own DRA driver")
    add("--nvidia", action="store_true", help="eight H100s in place of four TPU chips")
    add("--mock", nargs=2, type=existing_file, metavar=("LIBRARY", "PROFILE"), help="NVIDIA's mock")
    add("--peer-hook", type=existing_file, metavar="PROGRAM", help="NVIDIA's nvidia-cdi-hook")
    add("--only", metavar="SECTIONS", help=f"some of {','.join(SECTIONS)}")
    add("--samples", type=int, metavar="N", help="timed prepares of each")
    add("--pod-starts", type=int, metavar="N", help="timed pod starts of each")
    add("--out", type=Path, default=BUILD / "bench", metavar="DIRECTORY", help="for JSON and SVG")
    add("--smoke", action="store_true", help="so little of each that the figures mean nothing")
    add("--check-arguments", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    sections = FOR_NVIDIA if arguments.nvidia else tuple(SECTIONS)
    arguments.only = arguments.only or ",".join(sections)
    for name in set(arguments.only.split(",")) - set(sections):
        parser.error(f"there is no section {name}; there are {', '.join(sections)}")
    if (arguments.mock or arguments.peer_hook) and not arguments.nvidia:
        parser.error("--mock and --peer-hook need --nvidia")
    if arguments.nvidia and arguments.peer and not (arguments.mock and arguments.peer_hook):
        parser.error("NVIDIA's plugin needs --mock and --peer-hook")
    if arguments.peer and not (arguments.peer.is_file() and os.access(arguments.peer, os.X_OK)):
        parser.error(f"the peer {arguments.peer} is not a program")
    if arguments.samples is not None and arguments.samples < 2:
        parser.error("--samples must be 2 or more")
    if arguments.pod_starts is not None and arguments.pod_starts < 1:
        parser.error("--pod-starts must be 1 or more")
    return arguments


@contextmanager
def surroundings(machine: Machine) -> Iterator[Surroundings]:
    with ExitStack() as stack:
        # Short names, since sockets' paths start with them.
        on_disk, in_memory = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="", dir=parent)))
            for parent in (cluster_dir(), Path("/run"))
        )
        server = Server(in_memory / "api")
        stack.callback(server.stop)
        server.start()
        stopwatch = stack.enter_context(closing(Stopwatch()))
        metadata = stack.enter_context(MetadataServer({"tpu-env": TPU_ENV}))
        yield Surroundings(machine, server, stopwatch, metadata.address, on_disk, in_memory)


def describe_machine(around: Surroundings) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    command = ["findmnt", "--noheadings", "--output=FSTYPE", "--target", str(around.disk)]
    file_system = subprocess.check_output(command, text=True).split()[-1]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {(models or [platform.machine()])[0]}, Linux "
        f"{platform.release()}, state on {file_system}, Kubernetes "
        f"{around.server.api.get('/version')['gitVersion']}, load {os.getloadavg()[0]:.1f} before."
    )


def as_json(results: Results) -> Object:
    whole = dataclasses.asdict(results)
    for figure, plain in zip(results.figures, whole["figures"], strict=True):
        plain.update(ratio=figure.ratio, result=figure.verdict)
    return whole


def main() -> None:
    arguments = parse_arguments()
    if arguments.check_arguments:
        return
    mock = arguments.mock and Mock(*arguments.mock)
    machine = Gpus(mock, arguments.peer_hook) if arguments.nvidia else Tpus()
    sizes = SMOKE if arguments.smoke else SIZES_FOR_NVIDIA if arguments.nvidia else Sizes()
    sizes = dataclasses.replace(
        sizes,
        prepares=arguments.samples or sizes.prepares,
        pod_starts=arguments.pod_starts or sizes.pod_starts,
    )
    contenders = contenders_with(arguments.peer and arguments.peer.resolve())
    results = Results()
    with surroundings(machine) as around:
        results.notes.append(describe_machine(around))
        arena = Arena(around, contenders, sizes)
        for name in arguments.only.split(","):
            began = time.monotonic()
            keeps_cluster = arguments.smoke or SECTIONS[name] is pod_start.measure
            with nullcontext() if keeps_cluster else cluster_paused(), arena.round():
                SECTIONS[name](arena, results)
            print(f"bench: {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(table(results))
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "results.json").write_text(json.dumps(as_json(results), indent=1) + "\n")
    (arguments.out / "chart.svg").write_text(chart(results.figures))
    print(f"bench: results.json and chart.svg are in {arguments.out}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except Unconfined as refusal:
        sys.exit(f"bench: {refusal}")
