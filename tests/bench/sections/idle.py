"""CPU time, threads and API requests while nothing happens, on empty nodes and beside a pod."""

import time
from collections import defaultdict
from statistics import mean, median_high

from ..arena import PEER, Arena
from ..driver import OURS, Driver
from ..processes import cpu_seconds, thread_count
from ..results import Results, Target, amount
from .requests import summary

CPU_TARGET = Target(2, of_peer=True)
THREAD_TARGET = Target(30)
THREAD_SAMPLES = 25


def _by_contender(values: dict[Driver, float]) -> dict[str, list[float]]:
    grouped = defaultdict(list)
    for driver, value in values.items():
        grouped[driver.contender.name].append(value)
    return grouped


def _report_threads(results: Results, counts: dict[Driver, list[int]]) -> None:
    """The figure is the usual count of whichever node has the most."""
    usual = _by_contender({driver: median_high(each) for driver, each in counts.items()})
    most = {name: max(nodes) for name, nodes in usual.items()}
    results.add("Threads of all processes, at rest", "", most, THREAD_TARGET)
    ours = [driver for driver in counts if driver.contender == OURS]
    each = ", ".join(str(thread_count([pid])) for pid in ours[-1].pids)
    peak = max(count for driver in ours for count in counts[driver])
    results.notes.append(
        f"Threads: beside a pod, Polydra's processes have {each}. No sample was above {peak}."
    )


def measure(arena: Arena, results: Results) -> None:
    # The peer's request limit makes no difference at rest.
    contenders = [one for one in arena.contenders if one.name != PEER] * arena.sizes.fleet
    empty, used = (arena.serve(contenders, audited=True) for _ in range(2))
    for driver in used:
        driver.start_pod()
    time.sleep(arena.sizes.pod_time)
    arena.wait_until_quiet(used[0])

    pids = {driver: driver.pids for driver in empty + used}
    threads: dict[Driver, list[int]] = defaultdict(list)
    since, before = time.time(), {driver: cpu_seconds(pids[driver]) for driver in pids}
    for _ in range(THREAD_SAMPLES):
        time.sleep(arena.sizes.rest / THREAD_SAMPLES)
        for driver in pids:
            threads[driver].append(thread_count(pids[driver]))
    spent = {driver: cpu_seconds(pids[driver]) - before[driver] for driver in pids}
    seconds = time.time() - since
    assert all(driver.pids == pids[driver] for driver in pids), "a process has come or gone"

    _report_threads(results, threads)
    for state, drivers in (("empty node", empty), ("with a pod", used)):
        shares = _by_contender({one: 100 * spent[one] / seconds for one in drivers})
        means = {name: mean(nodes) for name, nodes in shares.items()}
        results.add(f"Idle CPU, {state}: share of a core", "%", means, CPU_TARGET)
        ranges = (f"{n} {amount(min(of))} to {amount(max(of), '%')}" for n, of in shares.items())
        results.notes.append(f"Idle CPU by node, {state}: {', '.join(ranges)}.")

        asked = {one: arena.server.requests(one.name, since) for one in drivers}
        writes = _by_contender({one: sum(r.is_write for r in asked[one]) for one in drivers})
        results.add(f"Idle API writes, {state}", "", {n: max(of) for n, of in writes.items()})
        ours = [asked[one] for one in drivers if one.contender == OURS]
        results.notes.append(f"Requests in {seconds:.0f} s at rest, {state}: {summary(ours)}.")
