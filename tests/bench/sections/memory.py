"""The memory of all of a driver's processes, after some work and with a pod on the chips."""

from ..arena import UNTHROTTLED, Arena
from ..driver import OURS
from ..processes import memory_of
from ..results import Results, amount

MB = 1e6
PODS_BEFORE = 10


def measure(arena: Arena, results: Results) -> None:
    drivers = arena.serve(arena.contenders)
    for driver in drivers:
        for claim in driver.new_claims([driver.devices] * PODS_BEFORE):
            driver.prepare(claim)
            driver.unprepare(claim)
        driver.start_pod()
    ours = next(driver for driver in drivers if driver.contender == OURS)
    ours.wait_until_quiet()
    ours.scrape()
    used = {driver.contender.name: memory_of(driver.pids) for driver in drivers}
    alone = {name: memory.alone / MB for name, memory in used.items()}
    results.add("Memory of all processes (PSS, alone)", "MB", alone).against(UNTHROTTLED, 0.55)
    each = ", ".join(amount(memory_of([pid]).rss / MB) for pid in ours.pids)
    results.notes.append(
        f"Polydra's {len(ours.pids)} processes have an RSS of {each} MB. The kernel's PSS, which "
        f"other users of the same libraries lower, is {amount(used[OURS.name].pss / MB, 'MB')}."
    )
