"""Completion in the shells that tests/e2e/package does not have."""

import pytest

ZSH = """
zmodload zsh/zpty
zpty shell zsh -f
zpty -w shell 'autoload compinit; compinit -D; polydra() { echo "ran $*%" }'
zpty -w shell "$1"$'\\t'
zpty -r shell seen '*ran [a-z]*%*'
print -r -- ${seen##*ran }
"""
LINES = [
    ("polydra ser", "serve"),
    ("polydra claims forget --sk", "--skip-cleanup"),
    ("polydra serve --mode st", "standalone"),
    ("polydra serve --config /etc/polydra/confi", "/etc/polydra/config.toml"),
]


@pytest.mark.parametrize(("typed", "word"), LINES)
def test_zsh_and_fish_complete(vm, service, typed, word):
    assert vm.run(f"HOME=/root fish -c \"complete -C '{typed}'\" | cut -f1") == word
    vm.write("/tmp/type.zsh", ZSH)
    assert f"{word}%" in vm.run(f"TERM=xterm timeout 120 zsh /tmp/type.zsh '{typed}'")
