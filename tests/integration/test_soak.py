"""Nothing may grow with the number of claims that have come and gone."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.waiting import wait_for

CYCLES = 10_000
WARM_UP = 1_000


def usage(node):
    """Of the agent and its hosts together."""
    total = {"kib": 0, "descriptors": 0, "threads": 0}
    for pid in (node.agent.process.pid, *node.agent.hosts().values()):
        status = dict(
            line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines()
        )
        total["kib"] += int(status["RssAnon"].split()[0])
        total["threads"] += int(status["Threads"])
        total["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
    files = [path for directory in (node.state_dir, node.cdi_dir) for path in directory.rglob("*")]
    return total | {
        "files": len(files),
        "bytes": sum(f.stat().st_size for f in files if f.is_file()),
    }


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_ten_thousand_cycles_leave_memory_descriptors_threads_and_files_flat(node, kubelet):
    def cycles(chip, count):
        for _ in range(count):
            claim = node.claim(chip)
            kubelet.prepare(claim)
            kubelet.unprepare(claim)
            node.delete_claim(claim)

    def run(count):
        with ThreadPoolExecutor() as pool:
            list(pool.map(cycles, ["chip-0", "chip-1"], [count // 2] * 2))

    run(WARM_UP)
    before = usage(node)
    run(CYCLES)
    # Pools of connections and of gRPC's threads may have met a busier moment since.
    slack = {"kib": 512, "descriptors": 3, "threads": 2, "files": 0, "bytes": 0}
    try:
        wait_for(
            lambda: all(used <= before[what] + slack[what] for what, used in usage(node).items())
        )
    finally:
        print(f"after {WARM_UP} cycles: {before}\nafter {CYCLES} more: {usage(node)}")
