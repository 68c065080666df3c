"""From a chip leaving the bus until the API shows it tainted, or no longer shows it."""

import time
from collections import defaultdict
from statistics import mean

from harness.tpu_host import TpuHost

from ..arena import Arena
from ..driver import Driver
from ..machines import CHIPS
from ..results import Results, Target, amount

TARGET = Target(50)


def _schedule(drivers: list[Driver], period: float) -> list[tuple[float, Driver, int]]:
    """Each contender loses chips at even steps through its polling cycle, which began at its start.

    So a few samples give the true mean of a driver that polls.
    """
    now, losses = time.monotonic(), []
    for driver in drivers:
        fleet = [one for one in drivers if one.contender == driver.contender]
        for chip in range(CHIPS):
            phase = (chip * len(fleet) + fleet.index(driver) + 0.5) / (CHIPS * len(fleet))
            losses.append((now + (driver.started + phase * period - now) % period, driver, chip))
    return sorted(losses, key=lambda loss: loss[0])


def measure(arena: Arena, results: Results) -> None:
    drivers = arena.serve(arena.contenders * arena.sizes.fleet)
    lost = []
    for due, driver, chip in _schedule(drivers, arena.sizes.loss_period):
        time.sleep(max(0, due - time.monotonic()))
        assert isinstance(driver.host, TpuHost)
        lost.append((time.monotonic(), driver, driver.devices[chip]))
        driver.host.lose(chip)
    times: dict[str, list[float]] = defaultdict(list)
    for moment, driver, device in lost:
        times[driver.contender.name].append(1000 * (driver.watch.loss_of(device, moment) - moment))
    means = {name: mean(samples) for name, samples in times.items()}
    results.add("Chip lost until the API shows it, mean", "ms", means, TARGET)
    ranges = (f"{name} {amount(min(of))} to {amount(max(of), 'ms')}" for name, of in times.items())
    results.notes.append(f"Chip lost: {', '.join(ranges)}.")
