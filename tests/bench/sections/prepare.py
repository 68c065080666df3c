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
# With the means that Polydra has: protobuf, and a file that is written in place.
TIGHT = "tight floor"


def measure(arena: Arena, results: Results) -> None:
    warm_up, stopwatch = arena.sizes.warm_up, arena.stopwatch
    count = warm_up + arena.sizes.prepares
    prepares: dict[str, list[float]] = defaultdict(list)
    unprepares: dict[str, list[float]] = defaultdict(list)
    floors: dict[str, dict[str, list[float]]] = {one: defaultdict(list) for one in (FLOOR, TIGHT)}

    def cycle(driver: Driver, claims: list[Claim], untimed: int, index: int) -> None:
        times = driver.prepare(claims[index]), driver.unprepare(claims[index])
        if index >= untimed:
            prepares[driver.contender.name].append(times[0])
            unprepares[driver.contender.name].append(times[1])

    def floor(name: str, claims: list[Claim], index: int) -> None:
        times = {
            "empty gRPC call": stopwatch.empty_call(),
            "GET of the claim": stopwatch.get(claims[index], protobuf=name == TIGHT),
            "synced write": stopwatch.synced_write(in_place=name == TIGHT),
        }
        if index >= warm_up:
            for part, milliseconds in times.items():
                floors[name][part].append(milliseconds)

    steps: list[Callable[[int], object]] = []
    for driver in arena.serve(arena.contenders):
        if driver.contender.name == PEER:
            claims = driver.new_claims([driver.devices] * (BURST + SUSTAINED))
            take_turns(len(claims), [partial(cycle, driver, claims, BURST)])
            continue
        claims = driver.new_claims([driver.devices] * count)
        steps.append(partial(cycle, driver, claims, warm_up))
        if driver.contender == OURS:
            steps += [partial(floor, name, claims) for name in floors]
    take_turns(count, steps)

    medians = {name: median(times) for name, times in prepares.items()}
    medians |= {
        name: sum(median(times) for times in parts.values()) for name, parts in floors.items()
    }
    figure = results.add("Prepare, median", "ms", medians)
    figure.against(UNTHROTTLED, 0.6).against(FLOOR, 1.4).against(TIGHT, 1.4)
    tails = {name: percentile(times, 99) for name, times in prepares.items() if name != PEER}
    tails[FLOOR] = percentile(
        [sum(three) for three in zip(*floors[FLOOR].values(), strict=True)], 99
    )
    results.add("Prepare, 99th percentile", "ms", tails).against(UNTHROTTLED, 0.75)
    medians = {name: median(times) for name, times in unprepares.items()}
    results.add("Unprepare, median", "ms", medians).against(UNTHROTTLED, 0.6)
    for name, parts in floors.items():
        listed = ", ".join(f"{part} {amount(median(times), 'ms')}" for part, times in parts.items())
        results.notes.append(f"The {name}: {listed}. {arena.sizes.prepares} samples of each.")
