#!/usr/bin/python3
"""generate.py PROGRAM: prints PROGRAM.1.in, filled in from PROGRAM's --help."""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# CLI11 starts a meaning in this column: on its entry's line if there is room, else on the next.
MEANING_COLUMN = 30
SECTION = re.compile(r"(Options|Positionals|Settings|Subcommands)\b.*:\n")
ENTRY = re.compile(r"^  \S.*(?:\n {4,}\S.*)*", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    name: str
    value: str
    meaning: str


@dataclass
class Command:
    summary: str
    usage: str
    sections: dict[str, list[Entry]] = field(default_factory=dict)
    footer: list[str] = field(default_factory=list)

    def entries(self, *titles: str) -> list[Entry]:
        return [entry for title in titles for entry in self.sections.get(title, [])]


def output(*words: str) -> str:
    command = [str(Path(__file__).parents[1] / "on-target"), sys.argv[1], *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def parse_entry(text: str) -> Entry:
    first, _, rest = text.partition("\n")
    fits = first[MEANING_COLUMN - 1 : MEANING_COLUMN] == " " and not rest
    head, meaning = (first[:MEANING_COLUMN], first[MEANING_COLUMN:]) if fits else (first, rest)
    name, _, value = head.strip().partition(" ")
    return Entry(name, value.removesuffix(" REQUIRED"), " ".join(meaning.split()))


def commands(words: list[str]) -> Iterator[Command]:
    top, *paragraphs = re.split(r"\n\n+", output(*words, "--help").strip())
    summary, _, usage = top.partition("Usage: ")
    command = Command(summary.strip(), usage)
    for paragraph in paragraphs:
        if title := SECTION.match(paragraph):
            command.sections[title[1]] = [parse_entry(text) for text in ENTRY.findall(paragraph)]
        else:
            command.footer.append(paragraph)
    yield command
    for entry in command.entries("Subcommands"):
        yield from commands([*words, entry.name])


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def described(entries: list[Entry]) -> list[str]:
    lines = []
    for entry in entries:
        kind, _, default = entry.value.partition("=")
        value = f" \\fI{roff(kind)}\\fR" if kind and entry.name.startswith("-") else ""
        lines += [".TP", f"\\fB{roff(entry.name.replace(',', ', '))}\\fR{value}"]
        lines.append(roff(entry.meaning.rstrip(".") + "."))
        if default:
            lines.append(roff(f"Default: {default}"))
    return lines


def prose(paragraph: str) -> list[str]:
    first, *rest = map(roff, paragraph.splitlines())
    return [".PP", first, *([".EX", *rest, ".EE"] if first.endswith(":") else rest)]


def main() -> None:
    top, *others = commands([])
    manual = []
    for command in others:
        if command.usage.endswith(" SUBCOMMAND"):
            continue
        manual += [f'.SS "{roff(command.usage)}"', roff(command.summary.rstrip(".") + ".")]
        own = command.entries("Positionals", "Options")
        manual += described([entry for entry in own if entry.name != "-h,--help"])
        if command.entries("Settings"):
            manual += [".PP", "It also takes the flags under SETTINGS."]
        manual += [line for paragraph in command.footer for line in prose(paragraph)]
    settings = dict.fromkeys(entry for one in others for entry in one.entries("Settings"))
    page = Path(__file__).with_name(f"{Path(sys.argv[1]).name}.1.in").read_text()
    for name, lines in {
        "VERSION": [output("--version").strip()],
        "OPTIONS": described(top.entries("Options")),
        "COMMANDS": manual,
        "SETTINGS": described(list(settings)),
    }.items():
        page = page.replace(f"@{name}@", "\n".join(lines))
    sys.stdout.write(page)


if __name__ == "__main__":
    main()
