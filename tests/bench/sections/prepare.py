"""Prepare and unprepare of a whole host, against the floor."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

from harness.kubelet import Claim

from ..arena import PEER, UNTHROTTLED, Arena, take_turns
from ..driver import OURS, Driver
from ..results import FLOOR, Results, amount, percentile

# A throttled peer's first ten requests are free, and time between turns would renew them.
BURST, SUSTAINED = 12, 10


def measure(arena: Arena, results: Results) -> None:
    warm_up, stopwatch = arena.sizes.warm_up, arena.stopwatch
    count = warm_up + arena.sizes.prepares
    prepares: dict[str, list[float]] = defaultdict(list)
    unprepares: dict[str, list[float]] = defaultdict(list)
    parts: dict[str, list[float]] = defaultdict(list)

    def cycle(driver: Driver, claims: list[Claim], untimed: int, index: int) -> None:
        times = driver.prepare(claims[index]), driver.unprepare(claims[index])
        if index >= untimed:
            prepares[driver.contender.name].append(times[0])
            unprepares[driver.contender.name].append(times[1])

    def floor(claims: list[Claim], index: int) -> None:
        times = {
            "empty gRPC call": stopwatch.empty_call(),
            "GET of the claim": stopwatch.get(claims[index]),
            "synced write": stopwatch.synced_write(),
        }
        if index >= warm_up:
            for part, milliseconds in times.items():
                parts[part].append(milliseconds)

    steps: list[Callable[[int], object]] = []
    for driver in arena.serve(arena.contenders):
        if driver.contender.name == PEER:
            claims = driver.new_claims([driver.devices] * (BURST + SUSTAINED))
            take_turns(len(claims), [partial(cycle, driver, claims, BURST)])
            continue
        claims = driver.new_claims([driver.devices] * count)
        steps.append(partial(cycle, driver, claims, warm_up))
        if driver.contender == OURS:
            steps.append(partial(floor, claims))
    take_turns(count, steps)

    medians = {name: median(times) for name, times in prepares.items()}
    medians[FLOOR] = sum(median(times) for times in parts.values())
    results.add("Prepare, median", "ms", medians).against(UNTHROTTLED, 0.6).against(FLOOR, 1.4)
    tails = {name: percentile(times, 99) for name, times in prepares.items() if name != PEER}
    tails[FLOOR] = percentile([sum(three) for three in zip(*parts.values(), strict=True)], 99)
    results.add("Prepare, 99th percentile", "ms", tails).against(UNTHROTTLED, 0.75)
    medians = {name: median(times) for name, times in unprepares.items()}
    results.add("Unprepare, median", "ms", medians).against(UNTHROTTLED, 0.6)
    listed = ", ".join(f"{part} {amount(median(times), 'ms')}" for part, times in parts.items())
    results.notes.append(f"The floor: {listed}. {arena.sizes.prepares} samples of each figure.")
