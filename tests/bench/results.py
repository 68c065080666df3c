"""Figures, their targets, and the table of both."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .arena import PEER, UNTHROTTLED
from .driver import OURS

COLUMNS = {OURS.name: "Polydra", PEER: "Peer", UNTHROTTLED: "Unthrottled"}


@dataclass(frozen=True)
class Target:
    """The most that Polydra's figure may be, in its unit or as a multiple of the peer's."""

    limit: float
    of_peer: bool = False


@dataclass
class Figure:
    name: str
    unit: str
    values: Mapping[str, float]  # By column.
    target: Target | None = None

    @property
    def ratio(self) -> float | None:
        """Polydra's figure as a multiple of the unthrottled peer's."""
        peers = self.values.get(UNTHROTTLED)
        return self.values[OURS.name] / peers if peers else None

    @property
    def limit(self) -> float | None:
        """The target in the figure's unit, unless there is none or it needs a missing peer."""
        if self.target is None:
            return None
        base = self.values.get(UNTHROTTLED) if self.target.of_peer else 1
        return None if base is None else base * self.target.limit

    @property
    def verdict(self) -> str:
        if self.limit is None:
            return "no peer" if self.target else ""
        return "met" if self.values[OURS.name] <= self.limit else "MISSED"


@dataclass
class Results:
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(
        self, name: str, unit: str, values: Mapping[str, float], target: Target | None = None
    ) -> None:
        self.figures.append(Figure(name, unit, values, target))


def percentile(samples: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def amount(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    return f"{value:,.0f} {unit}".strip() if value >= 100 else f"{value:.3g} {unit}".strip()


def _row(figure: Figure) -> list[str]:
    values = [amount(figure.values.get(column), figure.unit) for column in COLUMNS]
    target = figure.target
    limit = amount(target.limit, "x" if target.of_peer else figure.unit) if target else ""
    return [figure.name, *values, amount(figure.ratio, "x"), limit, figure.verdict]


def table(results: Results) -> str:
    """Markdown that also lines up in a terminal."""
    rows = [["Figure", *COLUMNS.values(), "Ratio", "At most", "Result"]]
    rows += map(_row, results.figures)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    return "\n".join([*lines, "", *(f"- {note}" for note in results.notes)])
