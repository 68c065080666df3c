"""From exec until the API has all devices, on a new node whose kubelet registers at once."""

from collections import defaultdict
from functools import partial
from statistics import median

from ..arena import Arena, take_turns
from ..driver import Contender
from ..results import Results


def measure(arena: Arena, results: Results) -> None:
    times: dict[str, list[float]] = defaultdict(list)

    def start(contender: Contender, _: int) -> None:
        with arena.round():
            driver = arena.place(contender)
            driver.start()
            driver.kubelet.register()
            times[contender.name].append(1000 * (driver.wait_until_published() - driver.started))

    take_turns(arena.sizes.starts, [partial(start, one) for one in arena.contenders], turn=1)
    medians = {name: median(samples) for name, samples in times.items()}
    results.add("Start until devices are in the API", "ms", medians)
