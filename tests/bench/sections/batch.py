"""Many claims in one call, against one claim and against reading them all at once."""

from collections import defaultdict
from statistics import median

from ..arena import Arena, take_turns
from ..driver import OURS
from ..results import Results, Target, amount

SIZE = 32
SINGLES = 5


def measure(arena: Arena, results: Results) -> None:
    (driver,) = arena.serve([OURS], fake_chips=SIZE)
    rounds = 1 + arena.sizes.batches  # The first opens the connections.
    batches = [driver.new_claims([[one] for one in driver.devices]) for _ in range(rounds)]
    singles = [driver.new_claims([driver.devices[:1]] * SINGLES) for _ in range(rounds)]
    times: dict[str, list[float]] = defaultdict(list)

    def batch(index: int) -> None:
        times["batch"].append(driver.prepare(*batches[index]))
        driver.unprepare(*batches[index])

    def one_by_one(index: int) -> None:
        for claim in singles[index]:
            times["one"].append(driver.prepare(claim))
            driver.unprepare(claim)

    def read(index: int) -> None:
        times["read"].append(arena.stopwatch.get(*batches[index]))

    take_turns(rounds, [batch, one_by_one, read], turn=1)
    one, reading = median(times["one"][SINGLES:]), median(times["read"][1:])
    figure = results.add(
        f"A batch of {SIZE} claims, median",
        "ms",
        {OURS.name: median(times["batch"][1:])},
        Target(8, "one claim", one),
        Target(1.2, f"{SIZE} GETs", reading),
    )
    figure.one_will_do = True
    results.notes.append(
        f"Batch: one claim takes {amount(one, 'ms')}, and {SIZE} concurrent GETs "
        f"{amount(reading, 'ms')}. The first batch, which opens its connections, takes "
        f"{amount(times['batch'][0], 'ms')}."
    )
