"""Keeps the benchmark working, and its guards shut. No figure of time or size is judged here."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest
from bench.results import Figure, Target
from bench.sandbox import COVERED, Sandbox, Unconfined
from harness.build import BUILD, SOURCE

pytestmark = pytest.mark.usefixtures("api")
LOOPBACK = {"GCE_METADATA_HOST": "127.0.0.1:1"}


def test_every_section_runs(root):
    command = [SOURCE / "tests/bench/run", BUILD, "--smoke", "--out", root]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    figures = json.loads((root / "results.json").read_text())["figures"]
    ours = {figure["name"]: figure["values"]["polydra"] for figure in figures}
    assert all(name in printed for name in ours)
    assert ours["Slices rewritten by a health change, of 2"] == 1
    assert ours["Start until a waiting pod runs, median"] > 0
    assert ours["Lists and watches beyond the node"] == 0
    assert ours["API requests after an API server restart"] > 0
    assert ours["Threads of all processes, at rest"] > 1
    chart = "".join(ElementTree.parse(root / "chart.svg").getroot().itertext())
    targeted = [figure["name"] for figure in figures if figure["target"]]
    assert "Prepare, median" in targeted
    assert all(name in chart for name in targeted)


def test_the_sections_with_targets_run_on_nvidia_gpus(root):
    options = ["--nvidia", "--only", "prepare,pod_start,memory", "--smoke", "--out", root]
    subprocess.run([SOURCE / "tests/bench/run", BUILD, *options], check=True)
    figures = json.loads((root / "results.json").read_text())["figures"]
    assert {one["name"]: one["target"]["limit"] for one in figures if one["target"]} == {
        "Prepare of 1, median": 0.5,
        "Prepare of 8, median": 0.5,
        "Start until a waiting pod runs, median": 1,
        "Memory of all processes (PSS, alone)": 0.4,
    }
    assert all(one["values"]["polydra"] > 0 for one in figures)


@pytest.mark.parametrize(
    ("values", "target", "verdict"),
    [
        ({"polydra": 30}, Target(30), "met"),
        ({"polydra": 31, "unthrottled": 99}, Target(30), "MISSED"),
        ({"polydra": 6, "unthrottled": 3}, Target(2, of_peer=True), "met"),
        ({"polydra": 7, "unthrottled": 3, "peer": 99}, Target(2, of_peer=True), "MISSED"),
        ({"polydra": 1}, Target(2, of_peer=True), "no peer"),
    ],
)
def test_a_figure_is_judged_by_its_target(values, target, verdict):
    assert Figure("any", "", values, target).verdict == verdict


def stand_ins(root):
    directories = {path: root / path.strip("/").replace("/", "-") for path in COVERED}
    for directory in directories.values():
        directory.mkdir()
    return directories


@pytest.mark.parametrize("path", COVERED)
def test_no_driver_starts_without_each_cover(root, path):
    for flawed in ({}, {path: path}):
        (directory := root / str(len(flawed))).mkdir()
        others = {name: one for name, one in stand_ins(directory).items() if name != path}
        with pytest.raises(Unconfined, match=f"{path} is not covered"):
            Sandbox(["true"], LOOPBACK, flawed | others, root / "log")


def test_no_driver_starts_without_a_metadata_server_on_loopback(root):
    with pytest.raises(Unconfined, match="GCE_METADATA_HOST"):
        Sandbox(["true"], {}, stand_ins(root), root / "log")


def test_no_driver_starts_outside_the_cluster(root, monkeypatch):
    monkeypatch.setenv("CLUSTER_DIR", os.fspath(root))
    with pytest.raises(Unconfined, match="not the inside of tests/testbed/cluster"):
        Sandbox(["true"], LOOPBACK, stand_ins(root), root / "log")
