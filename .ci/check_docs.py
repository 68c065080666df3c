#!/usr/bin/python3
"""Checks that what the documentation points to exists, and exits with 1 if something does not.

- In Markdown, each relative link must lead to a file, and its anchor to a heading there.
- In Markdown, each test that is cited in backquotes must exist. A citation is a Python test's full
  name, a TEST_CASE("...") of Catch2, a test file's name, or a path that starts with tests/.
- In every other file, each page of docs/ that is named must exist.

The one optional argument is the root of the repository, by default the current directory.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

FENCED_BLOCK = re.compile(r"(?ms)^ *(```+|~~~+).*?^ *\1 *$")
CODE_SPAN = re.compile(r"`([^`]+)`")
HEADING = re.compile(r"(?m)^#{1,6} +(.+?) *$")
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^ *\[[^\]\n]+\]: +(\S+)", re.MULTILINE)
URL = re.compile(r"[a-z][a-z0-9+.-]*:")
# The Debian package installs docs/ as /usr/share/doc/polydra. The lookbehind passes over the docs/
# of another project's address.
NAMED_PAGE = re.compile(r"(?:(?<![\w-]/)\bdocs|/usr/share/doc/polydra)/([\w-]+\.md(?:#[\w-]+)?)")
# A part of a path in capitals, as in tests/support/released/VERSION, stands for any name.
PLACEHOLDER = re.compile(r"(?<=/)[A-Z]+(?=/|$)")
PYTHON_TEST = re.compile(r"(?m)^ *def (test_\w+)")
# clang-format splits a long name into adjacent string literals.
CATCH_TEST = re.compile(r'TEST_CASE\(((?:\s*"(?:[^"\\]|\\.)*")+)')

# A problem is where in a file's text it lies, and what is wrong.
Problem = tuple[int, str]


def blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Replaces each match with spaces, so that the rest keeps its offsets."""
    return pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


def anchors(markdown: str) -> set[str]:
    """The anchors that GitHub gives the headings. A repeated one ends in -1, -2 and so on."""
    slugs: Counter[str] = Counter()
    for heading in HEADING.findall(blank_out(FENCED_BLOCK, markdown)):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        slugs[re.sub(r"[^\w -]", "", words).replace(" ", "-")] += 1
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def catch_name(literals: str) -> str:
    return " ".join(re.sub(r'"\s*"', "", literals).split())


class Repository:
    """The files that git tracks or would add. An ignored file, such as a build's, is no target."""

    def __init__(self, root: Path) -> None:
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(command, cwd=root, text=True).split("\0")
        self.texts = {
            name: (root / name).read_text(encoding="utf-8", errors="replace")
            for name in sorted(names)
            if (root / name).is_file()
        }
        parents = {str(parent) for name in self.texts for parent in PurePosixPath(name).parents}
        self.paths = parents | set(self.texts)
        self.python_tests: set[str] = set()
        self.catch_tests: set[str] = set()
        for name, text in self.texts.items():
            if name.endswith(".py"):
                self.python_tests.update(PYTHON_TEST.findall(text))
            elif name.endswith(".cpp"):
                self.catch_tests.update(map(catch_name, CATCH_TEST.findall(text)))

    def link_fault(self, page: str, link: str) -> str | None:
        path, _, anchor = unquote(link).partition("#")
        target = os.path.normpath(PurePosixPath(page).parent / path) if path else page
        if target not in self.paths:
            return f"there is no file {target}"
        if anchor and target.endswith(".md") and anchor not in anchors(self.texts[target]):
            return f"{target} has no heading #{anchor}"
        return None

    def citation_fault(self, code: str) -> str | None:
        if case := CATCH_TEST.match(code):
            name = catch_name(case[1])
            return None if name in self.catch_tests else f"there is no test case {name}"
        for word in re.split(r"\s+|::", code.strip()):
            if re.fullmatch(r"test_\w+", word) and word not in self.python_tests:
                return f"there is no test {word}"
            is_file_name = re.fullmatch(r"test_\w+\.py|\w+_test\.cpp", word)
            pattern = f"*/{word}" if is_file_name else PLACEHOLDER.sub("*", word.rstrip("/"))
            is_cited_path = is_file_name or (code.startswith(word) and word.startswith("tests/"))
            if is_cited_path and not any(fnmatchcase(path, pattern) for path in self.paths):
                return f"there is no file {word}"
        return None

    def markdown_problems(self, page: str) -> Iterator[Problem]:
        prose = blank_out(FENCED_BLOCK, self.texts[page])
        for span in CODE_SPAN.finditer(prose):
            if fault := self.citation_fault(span[1]):
                yield span.start(), fault
        for match in LINK.finditer(blank_out(CODE_SPAN, prose)):
            link = match[1] or match[2]
            if not URL.match(link) and (fault := self.link_fault(page, link)):
                yield match.start(), fault

    def source_problems(self, name: str) -> Iterator[Problem]:
        for match in NAMED_PAGE.finditer(self.texts[name]):
            if fault := self.link_fault("README.md", f"docs/{match[1]}"):
                yield match.start(), fault

    def problems(self) -> Iterator[str]:
        for name, text in self.texts.items():
            check = self.markdown_problems if name.endswith(".md") else self.source_problems
            for offset, fault in sorted(check(name)):
                line = text.count("\n", 0, offset) + 1
                yield f"{name}:{line}: {fault}"


def main() -> int:
    problems = list(Repository(Path(sys.argv[1] if sys.argv[1:] else ".")).problems())
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
