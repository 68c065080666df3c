"""Configuration as people write and save it. Needs no API server."""

import json
import re
import subprocess
import tomllib

import pytest
from harness.build import BACKENDS, POLYDRA, SANITIZED, SOURCE
from harness.controller import CONTROLLER
from harness.program import clean_environment

CONFIG = 'on_unhealthy = "evict"\n\n[backends.fake]\nchips = 8\n'
KUBECONFIG = """\
current-context: here
contexts:
- name: here
  context: {cluster: main, user: me}
clusters:
- name: main
  cluster:
    server: https://127.0.0.1:1
    insecure-skip-tls-verify: false
users:
- name: me
  user:
    token: secret
"""


@pytest.fixture
def polydra(root):
    def run(content, *arguments, command=("config", "check"), **environment):
        (root / "c.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        directories = [f"--backend-dir={BACKENDS}", "--state-dir=state", "--host-root=host"]
        return subprocess.run(
            [POLYDRA, *command, "--config", "c.toml", *directories, *arguments],
            env=clean_environment(environment),
            cwd=root,
            capture_output=True,
            text=True,
            timeout=20,
            check=False,
        )

    return run


def settings(result):
    assert result.returncode == 0, result.stderr
    return tomllib.loads(result.stdout)


def refusal(result):
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize(
    "content",
    [
        CONFIG,
        "\ufeff" + CONFIG,
        CONFIG.replace("\n", "\r\n"),
        CONFIG.rstrip(),
        CONFIG.replace("8", '"8"'),
        CONFIG.replace('"', "'"),
        CONFIG.replace("\n", " # comment\n\t"),
    ],
    ids=["plain", "BOM", "CRLF", "no final newline", "quoted number", "other quotes", "comments"],
)
def test_the_ways_that_a_file_is_saved_mean_the_same(polydra, content):
    effective = settings(polydra(content))
    assert (effective["on_unhealthy"], effective["backends"]["fake"]["chips"]) == ("evict", 8)


def test_an_empty_file_gives_the_defaults_and_their_print_is_a_valid_file(polydra):
    printed = polydra("")
    assert settings(printed)["cdi_dir"] == "/var/run/cdi"
    assert settings(printed)["backends"]["fake"]["chips"] == 0
    assert "enabled" not in settings(printed)["backends"]["nvidia"]
    assert settings(polydra(printed.stdout)) == settings(printed)


def test_values_may_have_any_letter_case(polydra):
    effective = settings(polydra('mode = "DRA"\n[backends.fake]\nenabled = "False"'))
    assert effective["backends"]["fake"] == {"enabled": False}


def test_drop_ins_then_variables_then_flags_win(polydra, root):
    def chips(*flags, **environment):
        return settings(polydra(CONFIG, *flags, **environment))["backends"]["fake"]["chips"]

    (root / "conf.d").mkdir()
    for name, count in {"20-b.toml": 2, "10-a.toml": 1, "30-c.toml.bak": 9}.items():
        (root / "conf.d" / name).write_text(f"backends.fake.chips = {count}")
    assert chips() == chips(FAKE_CHIPS="") == 2
    assert chips(FAKE_CHIPS="3") == 3
    assert chips("--fake-chips", "4", FAKE_CHIPS="3") == chips("--fake-chips=4") == 4


def test_node_name_in_the_environment_is_only_a_default(polydra):
    assert settings(polydra("", NODE_NAME="a"))["node_name"] == "a"
    assert settings(polydra('node_name = "b"', NODE_NAME="a"))["node_name"] == "b"
    assert settings(polydra('node_name = "b"', POLYDRA_NODE_NAME="c"))["node_name"] == "c"


def test_the_go_drivers_command_line_and_variables_work(polydra):
    flags = """--node-name n --cdi-root=/etc/cdi --device-classes tpu -v 4 --kube-api-qps 2.5
        --kubelet-registrar-directory-path /r --tpu-chip-count 4 --tpu-env-file /e
        --tpu-ici-resiliency=false --logging-format=text --log-json-split-stream"""
    environment = {"KUBELET_PLUGINS_DIRECTORY_PATH": "/p", "TPU_TOPOLOGY": "2x2"}
    effective = settings(polydra("", *flags.split(), **environment))
    assert (effective["node_name"], effective["cdi_dir"]) == ("n", "/etc/cdi")
    kubernetes, tpu = effective["kubernetes"], effective["backends"]["tpu"]
    assert (kubernetes["registrar_dir"], kubernetes["plugins_dir"]) == ("/r", "/p")
    assert (tpu["chip_count"], tpu["topology"], tpu["env_file"]) == (4, "2x2", "/e")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('\ncdi_dri = "/x"', 'c.toml:2: unknown key "cdi_dri"; the nearest valid key is "cdi_dir"'),
        ('kubeconfig = "x"', 'c.toml:1: .* the nearest valid key is "kubernetes.kubeconfig"'),
        ("[backend.fake]", 'c.toml:1: unknown key "backend"; the nearest valid key is "backends"'),
        ("[backends.fake]\nchps = 1", 'c.toml:2: unknown key "chps" .* valid key is "chips"'),
        ("[backends.fake]\ncdi_dir = 1", "c.toml:2: .* belongs at the top of the file"),
        ('[backends.fake]\nchips = "many"', 'c.toml:2: .*chips must be a whole number, not "many"'),
        ("[backends.fake]\nchips = 1.5", "c.toml:2: .*chips must be a whole number"),
        ("[backends.fake]\nchips = [1]", "c.toml:2: .*chips must be a whole number, not the list"),
        ("[backends.fake]\nchips = -1", "fake.so cannot start: .*must be from 0"),
        ('on_unhealthy = "kill"', 'c.toml:1: on_unhealthy must be "taint" or "evict", not "kill"'),
        ("on_unhealthy = evict", 'c.toml:1: .*, in "on_unhealthy = evict"'),
        ("metrics.listen = 9477", 'c.toml:1: metrics.listen must be like "127.0.0.1:9477"'),
        ("kubernetes = 1", r"c.toml:1: .* must be a section, written \[kubernetes\]"),
        (CONFIG.encode("utf-16"), "c.toml is saved as UTF-16"),
        ("#" * 300_000, "c.toml is larger than the limit of 256 KiB"),
        ("a." * 100_000 + "a = 1", "c.toml has more dots than the limit"),
        ("a = " + "[" * 100_000, "c.toml:1: .*nested"),
    ],
    ids=range(17),
)
def test_a_wrong_file_is_refused_with_place_and_cause(polydra, content, message):
    assert re.search(message, refusal(polydra(content)))


def test_serve_refuses_a_backends_wrong_key_before_touching_anything(polydra, root):
    (root / "kubeconfig").write_text(KUBECONFIG)
    flags = "--kubeconfig=kubeconfig", "--kubelet-dir=kubelet", "--metrics-listen", ""
    result = polydra("[backends.fake]\nchps = 1", *flags, command=["serve"])
    assert 'c.toml:2: unknown key "chps"' in refusal(result)
    assert not (root / "kubelet").exists()


def with_authority(data):
    line = f"certificate-authority-data: {data}"
    return KUBECONFIG.replace("insecure-skip-tls-verify: false", line).encode()


def test_wrong_flags_variables_and_sections_are_named(polydra):
    assert "nearest valid flag is --fake-chips" in refusal(polydra("", "--fake-chps=1"))
    assert "nearest general flag is --cdi-dir" in refusal(polydra("", "--cdi-dri=x"))
    assert "the variable FAKE_CHIPS: " in refusal(polydra("", FAKE_CHIPS="x"))
    assert "nearest installed backend is fake" in polydra("[backends.fkae]").stderr
    assert "set kubernetes.kubeconfig" in refusal(polydra("", command=["serve"]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xef\xbb\xbf" + KUBECONFIG.replace("\n", "\r\n").rstrip().encode(), None),
        (KUBECONFIG.encode("utf-16"), None),
        (KUBECONFIG.replace("false", '"False"').replace("https", "HTTPS").encode(), None),
        (b"", "the kubeconfig is empty"),
        (b"just text", "k:1: expected a mapping"),
        (b"a: [", "not valid YAML"),
        (b"a: " + b"[" * 100_000, "not valid YAML"),
        (KUBECONFIG.replace("context: here", "context: hre").encode(), 'the nearest is "here"'),
        (KUBECONFIG.replace("false", "maybe").encode(), "k:9: expected true or false"),
        (
            KUBECONFIG.replace("token: secret", "client-key-data: '%'").encode(),
            "k:13: .*not base64",
        ),
        (KUBECONFIG.replace("token", "auth-provider").encode(), "auth-provider is not supported"),
        (KUBECONFIG.replace("\n", "\r").encode(), None),
        (with_authority("QUJD\u00a0"), "k:9: .*a no-break space"),
        (with_authority("'QUJD\u00a0'"), "k:9: this value is not base64: it has a no-break space"),
        (with_authority("\u201cQUJD\u201d"), "k:9: .*a curly quote"),
        (with_authority("QUJD\u2026"), "k:9: this value is not base64: it has an ellipsis"),
        (with_authority("QUJD\u00e9"), "k:9: this value is not base64"),
        (KUBECONFIG.replace("    token", "\ttoken").encode(), "k:13: .*indented with a tab"),
    ],
    ids=range(18),
)
def test_a_kubeconfig_works_or_is_refused_with_the_cause(polydra, root, content, cause):
    (root / "k").write_bytes(content)
    result = polydra("", KUBECONFIG="missing:k")
    assert re.search(cause, refusal(result)) if cause else settings(result)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer needs more memory by itself")
@pytest.mark.parametrize("start", ["[", "{", '{"a":', "- ", "? "])
def test_a_megabyte_of_nesting_is_refused_in_little_memory(root, start):
    (root / "k").write_text(start * (1_000_000 // len(start)))
    (root / "c.toml").write_text("")
    check = POLYDRA, "config", "check", "--config=c.toml", "--backend-dir=.", "--host-root=."
    for command in ((*check, "--kubeconfig=k"), (CONTROLLER, "explain", "k")):
        done = subprocess.run(
            ["prlimit", f"--data={32 << 20}", *command],
            env=clean_environment({}),
            cwd=root,
            capture_output=True,
            text=True,
            check=False,
        )
        assert "k:1: not valid YAML: nested deeper than the limit of 64" in refusal(done)


def test_core_names_no_vendor():
    sources = [path for path in (SOURCE / "core").rglob("*") if path.is_file()]
    vendor = re.compile(r"\btpu|google|tenstorrent|furiosa", re.IGNORECASE)
    assert len(sources) > 50
    assert [path for path in sources if vendor.search(path.read_text())] == []


def test_json_has_each_value_with_its_origin_or_else_the_error(polydra):
    answer = json.loads(polydra(CONFIG + "[backends.fkae]", "-o", "json", "--mode=dra").stdout)
    assert answer["settings"]["backends.fake.chips"] == {"value": "8", "origin": "c.toml:4"}
    assert answer["settings"]["mode"] == {"value": "dra", "origin": "the flag --mode"}
    assert answer["settings"]["backends.fake.driver_name"]["origin"] == "default"
    assert (answer["ok"], answer["errors"]) == (True, [])
    assert "[backends.fkae] has no effect" in answer["warnings"][0]
    refused = polydra("mode = 1", "-o", "json")
    answer = json.loads(refused.stdout)
    assert (refused.returncode, answer["ok"]) == (1, False)
    assert answer["errors"][0].startswith("c.toml:1: mode must be")


@pytest.mark.parametrize(
    ("content", "backend", "cause"),
    [
        ("mode = 1", "", "mode must be"),
        ('on_unhealthy = "a.so cannot start: b"', "", "on_unhealthy must be"),
        ("[backends.fake]\nchps = 1", "", 'unknown key "chps"'),
        ('[backends.fake]\nchips = "many"', "", "backends.fake.chips must be"),
        ("[backends.fake]\nchips = -1", "fake", ".*must be from 0"),
    ],
)
def test_json_gives_an_errors_cause_apart_from_its_place(polydra, content, backend, cause):
    (found,) = json.loads(polydra(content, "-o", "json").stdout)["causes"]
    assert found["backend"] == backend
    assert re.match(cause, found["cause"]) and not re.search("c.toml|fake.so", found["cause"])


def test_control_characters_in_a_value_are_printed_as_escapes(polydra):
    result = polydra('[backends.fake]\ncontrol_dir = "/a\\u001b\\u009b"')
    assert settings(result)["backends"]["fake"]["control_dir"] == "/a\x1b\x9b"
    assert result.stdout.replace("\n", "").isprintable()


def test_a_flag_with_an_empty_value_does_not_take_the_next_word(polydra):
    effective = settings(polydra(CONFIG, "--metrics-listen=", "--fake-chips=", "--node-name=n"))
    assert (effective["metrics"]["listen"], effective["node_name"]) == ("", "n")
    assert effective["backends"]["fake"]["chips"] == 8
