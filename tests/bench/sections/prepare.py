"""Prepare and unprepare of a claim of each of the machine's sizes."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

from harness.kubelet import Claim
from harness.nvidia_host import NVIDIA
from harness.tpu_node import TPU

from ..arena import PEER, Arena, take_turns
from ..driver import Driver
from ..results import Results, Target, percentile

TARGETS = {
    (TPU, "Prepare"): Target(0.9, of_peer=True),
    (TPU, "Unprepare"): Target(0.9, of_peer=True),
    (NVIDIA, "Prepare"): Target(0.5, of_peer=True),
}
# A throttled peer's first ten requests are free, and time between turns would renew them.
BURST, SUSTAINED = 12, 10


def _measure_size(arena: Arena, results: Results, size: int, which: str) -> None:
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
            claims = driver.new_claims([driver.devices[:size]] * (BURST + SUSTAINED))
            take_turns(len(claims), [partial(cycle, driver, claims, BURST)])
        else:
            claims = driver.new_claims([driver.devices[:size]] * count)
            steps.append(partial(cycle, driver, claims, warm_up))
    take_turns(count, steps)

    for call, times in (("Prepare", prepares), ("Unprepare", unprepares)):
        medians = {name: median(samples) for name, samples in times.items()}
        target = TARGETS.get((arena.around.machine.driver, call))
        results.add(f"{call}{which}, median", "ms", medians, target)
    tails = {name: percentile(samples, 99) for name, samples in prepares.items() if name != PEER}
    results.add(f"Prepare{which}, 99th percentile", "ms", tails)


def measure(arena: Arena, results: Results) -> None:
    sizes = arena.around.machine.claim_sizes
    for size in sizes:
        with arena.round():
            _measure_size(arena, results, size, f" of {size}" if len(sizes) > 1 else "")
