"""A node with a thousand devices in use against an empty one, on the fake backend."""

import time
from collections import defaultdict
from functools import partial
from statistics import median

from harness.kubelet import Claim

from ..arena import Arena, take_turns
from ..driver import OURS, Driver
from ..machines import CHIPS
from ..processes import memory_of
from ..results import Results, amount, percentile


def _fill(driver: Driver) -> None:
    """All devices but the last."""
    claims = driver.new_claims([[device] for device in driver.devices[:-1]])
    for first in range(0, len(claims), 50):
        driver.prepare(*claims[first : first + 50])
    driver.hold(*claims)


def _slices_rewritten(arena: Arena, driver: Driver) -> int:
    chip, before = driver.devices[len(driver.devices) // 2], len(driver.watch.writes)
    told = time.monotonic()
    driver.node.tell_chip(chip, "unhealthy")
    driver.watch.loss_of(chip, told)
    arena.wait_until_quiet(driver)
    return len(driver.watch.writes) - before


def measure(arena: Arena, results: Results) -> None:
    held, warm_up = arena.sizes.claims_held, arena.sizes.warm_up
    count = warm_up + max(arena.sizes.prepares // 16, 2)
    (empty,) = arena.serve([OURS], fake_chips=CHIPS)
    (full,) = arena.serve([OURS], fake_chips=held + 1)
    _fill(full)
    times: dict[Driver, list[float]] = defaultdict(list)

    def cycle(driver: Driver, claims: list[Claim], index: int) -> None:
        times[driver].append(driver.prepare(claims[index]))
        driver.unprepare(claims[index])

    fresh = {one: one.new_claims([one.devices[-1:]] * count) for one in (empty, full)}
    arena.wait_until_quiet(full)
    take_turns(count, [partial(cycle, driver, claims) for driver, claims in fresh.items()])
    base, cost = (median(times[one][warm_up:]) for one in (empty, full))
    name = f"Prepare beside {held:,} claims, median"
    results.add(name, "ms", {OURS.name: cost})
    name = f"Slices rewritten by a health change, of {len(full.node.slices())}"
    results.add(name, "", {OURS.name: _slices_rewritten(arena, full)})
    tails = [amount(percentile(times[one][warm_up:], 99), "ms") for one in (empty, full)]
    results.notes.append(
        f"Growth: a prepare on the empty node takes {amount(base, 'ms')}. The 99th percentile is "
        f"{tails[0]} there and {tails[1]} on the full one, whose agent has "
        f"{amount(memory_of(full.pids).alone / 1e6, 'MB')}."
    )
