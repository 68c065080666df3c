"""What a process and its descendants use."""

import mmap
import os
import re
import time
from array import array
from dataclasses import dataclass
from pathlib import Path

PRESENT, FROM_FILE = 1 << 63, 1 << 61  # Bits of an entry in /proc/PID/pagemap.
ENTRY_SIZE = 8
MAPPING = re.compile(r"^(\w+)-(\w+) \S+ (\w+) (\S+ \d+).*\n((?:\w+:.*\n)+)", re.MULTILINE)


def family_of(pid: int) -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                children.append(int(stat.parent.name))
        except OSError:
            continue
    return [pid, *(member for child in children for member in family_of(child))]


def cpu_seconds(pids: list[int]) -> float:
    """By each process's CPU clock, which counts nanoseconds and includes ended threads."""
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def thread_count(pids: list[int]) -> int:
    return sum(len(os.listdir(f"/proc/{pid}/task")) for pid in pids)


@dataclass
class Memory:
    """In bytes."""

    alone: int = 0  # The PSS that they would have if no other process shared a page with them.
    pss: int = 0
    rss: int = 0


def memory_of(pids: list[int]) -> Memory:
    memory = Memory()
    file_pages: set[tuple[str, int]] = set()
    for pid in pids:
        with open(f"/proc/{pid}/pagemap", "rb") as pagemap:
            for start, end, offset, file, rest in MAPPING.findall(
                Path(f"/proc/{pid}/smaps").read_text()
            ):
                size = {key: int(kb) * 1024 for key, kb in re.findall(r"(\w+): +(\d+) kB", rest)}
                memory.pss += size["Pss"]
                memory.rss += size["Rss"]
                memory.alone += size["Anonymous"] + size["Swap"]
                if size["Rss"] == size["Anonymous"]:
                    continue
                first, last, base = (
                    int(text, 16) // mmap.PAGESIZE for text in (start, end, offset)
                )
                entries = os.pread(
                    pagemap.fileno(), (last - first) * ENTRY_SIZE, first * ENTRY_SIZE
                )
                file_pages.update(
                    (file, page)
                    for page, entry in enumerate(array("Q", entries), base)
                    if entry & PRESENT and entry & FROM_FILE
                )
    memory.alone += len(file_pages) * mmap.PAGESIZE
    return memory
