"""The TPU's type from settings, the tpu-env file and labels, and what cannot be true."""

import pytest
from harness.tpu_node import TPU, TpuNode, geometry
from harness.waiting import wait_for

LINES = {"ACCELERATOR_TYPE": "v5p-512", "CHIPS_PER_HOST_BOUNDS": "2,2,1", "TOPOLOGY": "4x4x16"}


@pytest.fixture
def tpu(node):
    return TpuNode(node)


def saved(line="{}: '{}'\n", before="", encoding="utf-8"):
    return (before + "".join(line.format(*entry) for entry in LINES.items())).encode(encoding)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(saved("{}: '{}'\r\n", encoding="utf-8-sig"), id="crlf-and-bom"),
        pytest.param(saved("{}: '{}'\r\n", encoding="utf-16"), id="utf-16"),
        pytest.param(saved('{}: "{}" # TOPOLOGY: 2x2x1\n'), id="double-quotes-and-comments"),
        pytest.param(saved("{}:\u00a0\u2018{}\u2019\n"), id="pasted-from-a-web-page"),
        pytest.param(saved("\n  {} :\t{}  \n").rstrip(), id="bare-with-blanks"),
        pytest.param(
            saved(before="---\nIMAGE: 'a:b#c'\nwords\n") + b"# TOPOLOGY: '2x2x1'\n",
            id="unknown-keys",
        ),
    ],
)
def test_tpu_env_is_read_however_it_was_saved(tpu, content):
    host = tpu.plug("v5p")
    host.write_tpu_env("")
    host.path("etc/tpu/tpu-env").write_bytes(content)
    tpu.start(devices=4)
    assert geometry(tpu.container().env) == "v5p-512 4x4x16 2,2,1 2,2,16"


@pytest.mark.parametrize(
    ("chip", "count", "text", "expected"),
    [
        ("v6e", 8, "ACCELERATOR_TYPE: 'v6e-8'", "v6e-8 2x4 2,4,1 1,1,1"),
        ("v5e", 1, "ACCELERATOR_TYPE: 'v5litepod-1'", "v5litepod-1 1x1 1,1,1 1,1,1"),
        ("v3", 4, "ACCELERATOR_TYPE: 'v3-32'\nTOPOLOGY: '4x4'", "v3-32 4x4 2,2,1 2,2,1"),
        ("v2", 4, "ACCELERATOR_TYPE: 'v2-8'", "v2-8 2x2 - -"),
        ("v6e", 4, "ACCELERATOR_TYPE: 'v6e-32'", "v6e-32 4x8 2,2,1 2,4,1"),
        ("tpu7x", 4, "ACCELERATOR_TYPE: 'tpu7x-16'", "tpu7x-16 2x2x2 2,2,1 1,1,2"),
    ],
)
def test_what_tpu_env_leaves_out_comes_from_the_type_and_the_chips(
    tpu, chip, count, text, expected
):
    tpu.plug(chip, count).write_tpu_env(text)
    tpu.start(devices=count)
    assert geometry(tpu.container().env) == expected


def wait_for_error(node, *words):
    wait_for(lambda: all(word in node.agent.probe("/readyz")[1] for word in words), str(words))
    assert node.agent.probe("/readyz")[0] == 503
    assert node.agent.probe("/healthz")[0] == 200
    assert all(word in node.agent.log for word in words)
    assert node.devices(TPU) == {}


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("topology", "3x3", "cannot exist"),
        ("accelerator", "tpu-v4-podslice", "contradicts the chips"),
        ("chip_count", 8, "contradicts the 4 found"),
    ],
)
def test_an_impossible_setting_is_shown_while_the_agent_stays_up(node, tpu, setting, value, cause):
    tpu.plug()
    tpu.start(**{setting: value})
    wait_for_error(node, f'"{value}" from the tpu backend\'s settings', cause)


def test_a_wrong_label_is_named_and_can_be_corrected(node, tpu):
    tpu.plug()
    tpu.label({"tpu.google.com/topology": "3x3"})
    tpu.start()
    wait_for_error(node, "3x3", "the node's labels")
    tpu.label({"tpu.google.com/topology": "4x4"})
    tpu.start()  # Sooner than the next poll of the labels.
    tpu.wait_for_topology("4x4")


def test_a_wrong_tpu_env_is_named_and_can_be_corrected(node, tpu):
    host = tpu.plug()
    host.write_tpu_env("ACCELERATOR_TYPE: 'v4-8'\n")
    tpu.start()
    wait_for_error(node, "tpu-v4-podslice", str(host.path("etc/tpu/tpu-env")))
    host.write_tpu_env("ACCELERATOR_TYPE: 'v6e-4'\n")
    tpu.wait_for_topology("2x2")
