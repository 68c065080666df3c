"""The memory of all of a driver's processes, after some work and with a pod on the chips."""

import os
import subprocess
import sys

from harness.build import POLYDRA
from harness.nvidia_host import NVIDIA
from harness.program import clean_environment
from harness.tpu_node import TPU

from ..arena import Arena
from ..driver import OURS
from ..machines import Mock
from ..processes import memory_of
from ..results import Results, Target, amount

TARGETS = {TPU: Target(0.6, of_peer=True), NVIDIA: Target(0.4, of_peer=True)}
MB = 1e6
PODS_BEFORE = 10
LOAD_NVML = """import ctypes, sys
input("ready\\n")
assert ctypes.CDLL(sys.argv[1]).nvmlInit_v2() == 0
input("ready\\n")"""


def _drop_from_cache(program: str) -> None:
    """A fault also maps cached pages nearby, so a program that was just written looks larger."""
    with open(program, "rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _part_of(mock: Mock) -> float:
    """What a process grows by when it loads and initialises the mock, which has a Go runtime."""
    sizes = []
    with subprocess.Popen(
        [sys.executable, "-c", LOAD_NVML, mock.library],
        env=clean_environment({"MOCK_NVML_CONFIG": str(mock.profile)}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdout
        for _ in range(2):
            assert process.stdout.readline(), f"{mock.library} does not load"
            sizes.append(memory_of([process.pid]).alone / MB)
            print(file=process.stdin, flush=True)
    return sizes[1] - sizes[0]


def measure(arena: Arena, results: Results) -> None:
    for contender in arena.contenders:
        _drop_from_cache(contender.peer_command[0] if contender.peer_command else str(POLYDRA))
    drivers = arena.serve(arena.contenders)
    for driver in drivers:
        for claim in driver.new_claims([driver.devices] * PODS_BEFORE):
            driver.prepare(claim)
            driver.unprepare(claim)
        driver.start_pod()
    ours = next(driver for driver in drivers if driver.contender == OURS)
    arena.wait_until_quiet(ours)
    ours.scrape()
    used = {driver.contender.name: memory_of(driver.pids) for driver in drivers}
    alone = {name: memory.alone / MB for name, memory in used.items()}
    machine = arena.around.machine
    results.add("Memory of all processes (PSS, alone)", "MB", alone, TARGETS[machine.driver])
    if machine.mock:
        part = _part_of(machine.mock)
        rest = {name: whole - part for name, whole in alone.items()}
        results.add(f"The same, less the mock's own {amount(part, 'MB')}", "MB", rest)
    each = ", ".join(amount(memory_of([pid]).rss / MB) for pid in ours.pids)
    results.notes.append(
        f"Polydra's {len(ours.pids)} processes have an RSS of {each} MB. The kernel's PSS, which "
        f"other users of the same libraries lower, is {amount(used[OURS.name].pss / MB, 'MB')}."
    )
