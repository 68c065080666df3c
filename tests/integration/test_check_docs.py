"""The check of the documentation's links and citations, which `.ci/lint quick` runs."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / ".ci/check_docs.py"
# Pages are named through this, or the check of our own repository would look for them.
DOCS = "docs"
FILES = {
    f"{DOCS}/guide.md": "# A guide\n## The `x` flag, again\n## Same\n## Same\n```sh\n# Code\n```\n",
    "tests/test_a.py": "def test_it_works():\n    pass\n",
    "tests/b_test.cpp": 'TEST_CASE("a long "\n          "name") {}\n',
    ".gitignore": "/build\n",
    "build/output.md": "[not checked](nowhere.md)\n",
}


def check(root, files):
    subprocess.run(["git", "init", "--quiet", root], check=True, capture_output=True)
    for name, text in {**FILES, **files}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([CHECK, root], stdout=subprocess.PIPE, text=True, check=False)
    return done.returncode, done.stdout


def test_good_references_pass_and_code_is_not_taken_for_links(tmp_path):
    page = """# Top
[a](guide.md#the-x-flag-again) [b](guide.md#same-1) [c](#top) [d](../tests) [e](https://example.com)
`test_it_works`, `tests/test_a.py::test_it_works`, `b_test.cpp`, `TEST_CASE("a long name")`
`tests/NAME` `[x](nowhere.md)`
```
[x](nowhere.md) `test_nothing`
```
"""
    source = f"// See {DOCS}/guide.md#same, and https://example.com/{DOCS}/theirs.md."
    assert check(tmp_path, {f"{DOCS}/page.md": page, "main.cpp": source}) == (0, "")


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("README.md", "[a\nlink](gone.md)", "3: there is no file gone.md"),
        ("README.md", "[label]: gone.md", "2: there is no file gone.md"),
        ("README.md", "![a](build/output.md)", "2: there is no file build/output.md"),
        ("README.md", "[a](#gone)", "2: README.md has no heading #gone"),
        ("README.md", f"[a]({DOCS}/guide.md#code)", f"2: {DOCS}/guide.md has no heading #code"),
        ("README.md", "`test_it`", "2: there is no test test_it"),
        ("README.md", "`test_gone.py`", "2: there is no file test_gone.py"),
        ("README.md", "`tests/gone --flag`", "2: there is no file tests/gone"),
        ("README.md", '`TEST_CASE("a long")`', '2: there is no test case "a long"'),
        ("main.cpp", f"// See {DOCS}/gone.md.", f"2: there is no file {DOCS}/gone.md"),
    ],
)
def test_a_broken_reference_fails_and_is_named_with_its_line(tmp_path, name, text, fault):
    assert check(tmp_path, {name: f"\n{text}\n"}) == (1, f"{name}:{fault}\n")
