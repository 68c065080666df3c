"""What the sections share: the contenders, how much to measure, and a way to take turns."""

import itertools
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.waiting import wait_for

from .driver import OURS, Contender, Driver, Surroundings
from .processes import cpu_seconds

PEER, UNTHROTTLED = "peer", "unthrottled"


@dataclass(frozen=True)
class Sizes:
    # With a few hundred, one pause of the API server decides the 99th percentile.
    prepares: int = 4000
    warm_up: int = 20
    starts: int = 5
    pod_starts: int = 20
    fleet: int = 4  # Nodes of each contender, where they run side by side.
    loss_period: float = 10  # The peer's time between health checks.
    # Twice the longest cycle of either driver: Go collects garbage every two minutes at rest.
    rest: float = 240
    pod_time: float = 12  # Longer than the time between readings, which look pods up.
    # Polydra takes a second to describe a claim's devices, and to suspend a backend.
    quiet_time: float = 1.5
    claims_held: int = 1000


SMOKE = Sizes(
    prepares=5,
    warm_up=1,
    starts=1,
    pod_starts=1,
    fleet=1,
    loss_period=0.2,
    rest=0.2,
    pod_time=0,
    claims_held=70,
)


def contenders_with(peer: Path | None) -> list[Contender]:
    if peer is None:
        return [OURS]
    unthrottled = (str(peer), "--kube-api-qps=10000", "--kube-api-burst=10000")
    return [OURS, Contender(PEER, (str(peer),)), Contender(UNTHROTTLED, unthrottled)]


def take_turns(count: int, steps: list[Callable[[int], object]], turn: int = 10) -> None:
    """Calls each step with 0 to count - 1, in short turns of random order, so that noise hits all.

    A turn has several calls so that work which a driver puts off mostly delays that driver.
    """
    order = random.Random(count)
    for first in range(0, count, turn):
        for step in order.sample(steps, len(steps)):
            for index in range(first, min(first + turn, count)):
                step(index)


class Arena:
    def __init__(self, around: Surroundings, contenders: list[Contender], sizes: Sizes) -> None:
        self.server = around.server
        self.contenders, self.sizes = contenders, sizes
        self.around = around
        self._names = (f"n{number}" for number in itertools.count())
        self._drivers: list[Driver] = []

    def place(self, contender: Contender, audited: bool = False, fake_chips: int = 0) -> Driver:
        """On a new node, not yet started."""
        self._drivers.append(Driver(self.around, contender, next(self._names), audited, fake_chips))
        return self._drivers[-1]

    def serve(
        self, contenders: list[Contender], audited: bool = False, fake_chips: int = 0
    ) -> list[Driver]:
        drivers = [self.place(one, audited, fake_chips) for one in contenders]
        for driver in drivers:
            driver.start()
        for driver in drivers:
            driver.connect()
        return drivers

    def wait_until_quiet(self, driver: Driver) -> None:
        """Until it has done what it puts off, and uses under 1 % of a core."""
        seconds = self.sizes.quiet_time

        def is_quiet() -> bool:
            pids = driver.pids
            try:
                before = cpu_seconds(pids)
                time.sleep(seconds)
                return cpu_seconds(pids) - before < seconds / 100 and driver.pids == pids
            except OSError:  # A process has ended.
                return False

        wait_for(is_quiet, f"{driver.contender.name} to come to rest", timeout=180)

    @contextmanager
    def round(self) -> Iterator[None]:
        """At its end, no driver runs."""
        try:
            yield
            for driver in self._drivers:
                driver.sandbox.require_running()
        except Exception:
            for driver in self._drivers:
                log = driver.sandbox.log[-1500:]
                print(f"--- {driver.contender.name} on {driver.name}\n{log}", file=sys.stderr)
            raise
        finally:
            while self._drivers:
                self._drivers.pop().close()
