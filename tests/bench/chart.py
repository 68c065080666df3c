"""An SVG of the figures that have a target, each on a linear scale of its own."""

from html import escape

from .arena import UNTHROTTLED
from .driver import OURS
from .results import Figure, amount

TARGET = "target"
BARS = {OURS.name: "Polydra", UNTHROTTLED: "Peer, unthrottled", TARGET: "Target, at most"}
WIDTH, MARGIN, BAR_START, LONGEST_BAR, LINE = 720, 20, 150, 470, 22

# It brings its own background, since a page's theme need not be the one that the image is told of.
STYLE = f"""
text {{ font: 13px system-ui, sans-serif; fill: #1f2328 }}
.name {{ font-weight: 600 }}
.paper {{ fill: #ffffff }}
.{OURS.name} {{ fill: #2f7de1 }} .{UNTHROTTLED} {{ fill: #d9822b }} .{TARGET} {{ fill: #8b949e }}
@media (prefers-color-scheme: dark) {{ text {{ fill: #e6edf3 }} .paper {{ fill: #0d1117 }} }}
"""


def chart(figures: list[Figure]) -> str:
    shapes, summary, y = [], [], MARGIN
    for figure in figures:
        if figure.target is None:
            continue
        known = {**figure.values, TARGET: figure.limit}
        values = {column: value for column in BARS if (value := known.get(column)) is not None}
        shapes.append(f'<text class="name" x="{MARGIN}" y="{y + 14}">{escape(figure.name)}</text>')
        summary.append(f"{figure.name}:")
        for column, value in values.items():
            y += LINE
            length = max(1, round(LONGEST_BAR * value / (max(values.values()) or 1)))
            text = amount(value, figure.unit)
            shapes += [
                f'<text x="{MARGIN}" y="{y + 13}">{BARS[column]}</text>',
                f'<rect class="{column}" x="{BAR_START}" y="{y}" width="{length}" height="16"/>',
                f'<text x="{BAR_START + length + 6}" y="{y + 13}">{text}</text>',
            ]
            summary.append(f"{BARS[column]} {text}.")
        y += LINE + 12
    size = f'width="{WIDTH}" height="{y}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y}" role="img">',
        "<title>Polydra's benchmark; shorter is better</title>",
        f"<desc>{escape(' '.join(summary))}</desc>",
        f"<style>{STYLE}</style>",
        f'<rect class="paper" {size} rx="6"/>',
    ]
    return "\n".join([*lines, *shapes, "</svg>", ""])
