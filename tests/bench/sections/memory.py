"""The memory of all of a driver's processes, after some work and with a pod on the chips."""

import os

from harness.build import POLYDRA

from ..arena import Arena
from ..driver import OURS
from ..processes import memory_of
from ..results import Results, Target, amount

TARGET = Target(0.6, of_peer=True)
MB = 1e6
PODS_BEFORE = 10


def _drop_from_cache(program: str) -> None:
    """A fault also maps cached pages nearby, so a program that was just written looks larger."""
    with open(program, "rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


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
    results.add("Memory of all processes (PSS, alone)", "MB", alone, TARGET)
    each = ", ".join(amount(memory_of([pid]).rss / MB) for pid in ours.pids)
    results.notes.append(
        f"Polydra's {len(ours.pids)} processes have an RSS of {each} MB. The kernel's PSS, which "
        f"other users of the same libraries lower, is {amount(used[OURS.name].pss / MB, 'MB')}."
    )
