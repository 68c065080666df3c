"""Prepare and unprepare of a claim for all of a host's chips."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

from harness.kubelet import Claim

from ..arena import PEER, Arena, take_turns
from ..driver import Driver
from ..results import Results, Target, percentile

TARGET = Target(0.9, of_peer=True)
# A throttled peer's first ten requests are free, and time between turns would renew them.
BURST, SUSTAINED = 12, 10


def measure(arena: Arena, results: Results) -> None:
    warm_up = arena.sizes.warm_up
    count = warm_up + arena.sizes.prepares
    prepares: dict[str, list[float]] = defaultdict(list)
    unprepares: dict[str, list[float]] = defaultdict(list)

    def cycle(driver: Driver, claims: list[Claim], untimed: int, index: int) -> None:
        times = driver.prepare(claims[index]), driver.unprepare(claims[index])
        if index >= untimed:
            prepares[driver.contender.name].append(times[0])
            unprepares[driver.contender.name].append(times[1])

    steps: list[Callable[[int], object]] = []
    for driver in arena.serve(arena.contenders):
        if driver.contender.name == PEER:
            claims = driver.new_claims([driver.devices] * (BURST + SUSTAINED))
            take_turns(len(claims), [partial(cycle, driver, claims, BURST)])
        else:
            claims = driver.new_claims([driver.devices] * count)
            steps.append(partial(cycle, driver, claims, warm_up))
    take_turns(count, steps)

    for call, times in (("Prepare", prepares), ("Unprepare", unprepares)):
        medians = {name: median(samples) for name, samples in times.items()}
        results.add(f"{call}, median", "ms", medians, TARGET)
    tails = {name: percentile(samples, 99) for name, samples in prepares.items() if name != PEER}
    results.add("Prepare, 99th percentile", "ms", tails)
