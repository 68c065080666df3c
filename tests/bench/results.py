"""Figures, their targets, and the table of both."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .arena import PEER, UNTHROTTLED
from .driver import OURS

FLOOR = "floor"
COLUMNS = {
    OURS.name: "Polydra",
    FLOOR: "Floor",
    PEER: "Peer",
    UNTHROTTLED: "Unthrottled",
}


@dataclass(frozen=True)
class Target:
    """Polydra's figure is at most `limit`: as a multiple of `base`, if it is `of` something."""

    limit: float
    of: str = ""
    base: float | None = 1  # None without a peer.


@dataclass
class Figure:
    name: str
    unit: str
    values: Mapping[str, float]  # By column.
    targets: Sequence[Target] = ()
    one_will_do: bool = False

    def against(self, column: str, limit: float) -> "Figure":
        self.targets = [*self.targets, Target(limit, column, self.values.get(column))]
        return self

    def ratio(self, target: Target) -> float | None:
        return None if target.base is None else self.values[OURS.name] / target.base

    def verdict(self, target: Target) -> str:
        def meets(one: Target) -> bool:
            ratio = self.ratio(one)
            return ratio is not None and ratio <= one.limit

        if target.base is None:
            return "no peer"
        if meets(target):
            return "met"
        return "other met" if self.one_will_do and any(map(meets, self.targets)) else "MISSED"


@dataclass
class Results:
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, unit: str, values: Mapping[str, float], *targets: Target) -> Figure:
        self.figures.append(Figure(name, unit, values, targets))
        return self.figures[-1]


def percentile(samples: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def amount(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    return f"{value:,.0f} {unit}".strip() if value >= 100 else f"{value:.3g} {unit}".strip()


def _rows(figure: Figure) -> list[list[str]]:
    left = [figure.name, *(amount(figure.values.get(one), figure.unit) for one in COLUMNS)]
    rows = []
    for target in figure.targets:
        ratio = amount(figure.ratio(target)) if target.of else ""
        limit = amount(target.limit, f"x {target.of}" if target.of else figure.unit)
        rows.append([*left, ratio, limit, figure.verdict(target)])
        left = [""] * len(left)
    return rows or [[*left, "", "", ""]]


def table(results: Results) -> str:
    """Markdown that also lines up in a terminal."""
    rows = [["Figure", *COLUMNS.values(), "Ratio", "At most", "Result"]]
    rows += [row for figure in results.figures for row in _rows(figure)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    return "\n".join([*lines, "", *(f"- {note}" for note in results.notes)])
