"""`polydra backend try`. Only the tests with a `node` need an API server."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.build import BACKENDS, BUILD, POLYDRA, TEST_LIBRARIES
from harness.commands import polydra
from harness.program import clean_environment
from harness.waiting import wait_for

FAKE, MODAL = BACKENDS / "fake.so", TEST_LIBRARIES / "modal.so"
START = ["describe", "open", "enumerate", "adopt"]
UNPREPARED = ["DRA_CLAIMED_UNPREPARED"]


class Trial:
    def __init__(self, status, output):
        print(output)
        self.answer = json.loads(output)
        self.calls = self.answer["calls"]
        self.names = [one["call"] + ("" if one["ok"] else " failed") for one in self.calls]
        self.errors = " | ".join(self.answer["errors"])
        assert (status == 0) == self.answer["ok"] == (not self.errors)

    def devices_in(self, call):
        return [one["devices"] for one in self.calls if one["call"] == call]

    def env(self):
        edits = [device["containerEdits"] for device in self.answer["spec"]["devices"]]
        return dict(entry.split("=", 1) for one in edits for entry in one.get("env", []))


class Machine:
    """Has the card of tests/support/libraries/modal.c, and no agent."""

    def __init__(self, root):
        self.root = root
        for directory in ("host/dev", "tmp"):
            (root / directory).mkdir(parents=True)
        self.flags = ["backend", "try", "--host-root=host", "--state-dir=state", "--cdi-dir=cdi"]
        self.environment = {"TMPDIR": f"{root}/tmp", "CALLS": f"{root}/calls"}

    def run(self, *words, flaws=""):
        result = polydra(*self.flags, *words, cwd=self.root, FLAWS=flaws, **self.environment)
        self.assert_nothing_is_left()
        return result

    def trial(self, *words, flaws=""):
        result = self.run(*words, "-o", "json", flaws=flaws)
        assert result.stdout, result.stderr
        return Trial(result.returncode, result.stdout)

    def calls(self):
        path = self.root / "calls"
        return path.read_text().splitlines() if path.exists() else []

    def assert_nothing_is_left(self):
        assert [path for name in ("tmp/*", "state", "cdi") for path in self.root.glob(name)] == []


@pytest.fixture
def machine(root):
    return Machine(root)


def test_the_installed_fake_backend_just_works_for_any_user(root):
    root.chmod(0o755)
    for file in ("bin/polydra", "libexec/polydra/polydra-backend-host", "lib/dra-backends/fake.so"):
        (root / file).parent.mkdir(parents=True)
        shutil.copy(BUILD / file, root / file)
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    settings = {"POLYDRA_BACKEND_DIR": f"{root}/lib/dra-backends", "FAKE_CONTROL_DIR": str(root)}
    result = subprocess.run(
        [root / "bin/polydra", "backend", "try", "fake.so", "chip-0", "--fake-chips", "2"],
        env=clean_environment(settings),
        cwd=root,
        capture_output=True,
        text=True,
        check=False,
        **nobody,
    )
    assert (result.returncode, result.stderr) == (0, "")
    steps = (
        r"ok +edits +chip-0, DRA_CLAIMED_UNPREPARED\nok +prepare +chip-0\nok +edits +chip-0\n"
        r'\nCDI spec:\n.*"FAKE_VISIBLE_CHIPS=0".*\nok +unprepare +chip-0\nok +close\n$'
    )
    assert re.search(steps, result.stdout, re.DOTALL), result.stdout


def test_a_partition_is_made_shown_removed_and_reset(machine):
    parameters = "--parameter", "kind=PartitionConfig", "--parameter", "clock.mhz=0900"
    trial = machine.trial(*parameters, MODAL, "S1-h1", "--reset")
    claim = ["edits", "prepare", "edits", "unprepare", "close"]
    assert trial.names == [*START, *claim, *START[:3], "reset", "close"]
    (first,), (second,) = trial.devices_in("edits")
    assert (first["name"], first["flags"], second["flags"]) == ("half-1", UNPREPARED, [])
    assert second["parameters"] == {"kind": "PartitionConfig", "clock.mhz": "900"}
    logs = {one["call"]: one["log"] for one in trial.calls if one["log"]}
    assert logs == {"prepare": [{"level": "info", "message": "made a partition"}]}
    assert trial.env()["MODAL_PARTITION"] == "S1-h1"
    assert trial.answer["cdi_ids"][0].endswith("-half-1")
    assert machine.calls() == ["prepare S1-h1", "unprepare S1-h1", "reset S1-h1"]
    assert f"plugin_dir {machine.root}/host/var/lib/kubelet/plugins/" in trial.calls[1]["summary"]


@pytest.mark.parametrize("mode", ["dra", "device-plugin"])
def test_a_shared_device_is_tried_as_one_share(machine, mode):
    flags = "--fake-chips=2", "--fake-shares=4", f"--fake-control-dir={machine.root}/none"
    trial = machine.trial(*flags, "--fake-whole-chips", FAKE, "chip-0", "chip-1", "--mode", mode)
    (devices,) = trial.devices_in("prepare")
    assert [one["share"] for one in devices] == [{"memory": str(4 << 30), "shares": "1"}] * 2
    assert all(one["share_id"] for one in devices)
    assert (trial.answer["mode"], trial.env()["FAKE_MEMORY_1"]) == (mode, str(4 << 30))


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("half-9", 1, 'no device "half-9"; the nearest is half-0, and it lists card, half-0, '),
        ("card --host-root=tmp", 1, "lists no devices with host_root .*--modal-"),
        ("card --host-root=hots", 1, "there is no host_root .*hots"),
        ("card S1", 1, "card is given twice"),
        ("card half-0", 1, "overlaps another device of the same claim"),
        ("card --parameter clock.hz=1", 1, "the nearest valid one is clock.mhz"),
        ("card --parameter clock.mhz=fast", 1, 'clock.mhz must be a whole number, not "fast"'),
        ("card --parameter kind=Vfio", 1, "this driver takes CardConfig, PartitionConfig"),
        ("card --parameter kind=PartitionConfig", 1, "which takes the kind CardConfig"),
        ("card --parameter clock", 2, "must be KEY=VALUE"),
        ("--modal-enabled card", 2, "DEVICE is required; put it right after FILE.so"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_prepared(machine, words, status, message):
    result = machine.run(MODAL, *words.split())
    assert (result.returncode, machine.calls()) == (status, [])
    assert re.search(message, result.stderr), result.stderr


@pytest.mark.parametrize(
    ("flaw", "calls", "message"),
    [
        ("vetoes", ["edits failed"], "cannot give these devices: the partition does not exist"),
        ("fails", ["edits", "prepare failed", "unprepare"], "failed to prepare: the card is busy"),
        ("crashes", ["edits", "prepare failed", *START, "unprepare"], "SIGSEGV in prepare"),
        ("stays-busy", ["edits", "prepare", "edits", *["unprepare failed"] * 3], "still be set up"),
    ],
)
def test_unprepare_follows_whatever_prepare_did(machine, flaw, calls, message):
    trial = machine.trial(MODAL, "half-0", flaws=flaw)
    assert trial.names == [*START, *calls, "close"]
    assert message in trial.errors


def test_ctrl_c_ends_a_prepare_that_hangs_and_unprepares(machine):
    # A shell starts background jobs with SIGINT ignored.
    command = ["env", "--default-signal=INT", POLYDRA, *machine.flags, MODAL, "card", "-o", "json"]
    environment = clean_environment({"FLAWS": "hangs", **machine.environment})
    with subprocess.Popen(
        command, env=environment, cwd=machine.root, stdout=subprocess.PIPE, text=True
    ) as process:
        wait_for(machine.calls, "prepare to begin")
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=30)[0]
    assert process.returncode == -signal.SIGINT
    names = Trial(process.returncode, output).names
    assert names == [*START, "edits", "prepare failed", *START, "unprepare", "close"]
    machine.assert_nothing_is_left()


@pytest.mark.parametrize("real", ["root", "sys", "dev"])
def test_real_hardware_needs_the_flag_unless_the_backend_only_reads(machine, root, real):
    if real == "root":
        machine.flags += ["--host-root=/", "--kubelet-dir=kubelet"]
    else:
        shutil.rmtree(root / "host" / real, ignore_errors=True)
        (root / "host" / real).symlink_to(f"/{real}")
    for words, flaws in ((["card"], ""), (["card", "--reset"], "no-prepare")):
        refused = machine.run(MODAL, *words, flaws=flaws)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert re.search("--host-root.*--allow-side-effects", refused.stderr)
    harmless = machine.trial(MODAL, "card", flaws="no-prepare")
    assert harmless.names == [*START, "edits", "edits", "close"]
    assert harmless.calls[1]["summary"].startswith("read-only")
    assert machine.calls() == []
    assert not machine.trial(MODAL, "card", "--allow-side-effects").errors
    assert machine.calls() == ["prepare S1", "unprepare S1"]


def test_what_the_vendors_own_driver_holds_is_refused(machine, root):
    (root / "host/var/lib/kubelet/plugins/modal.example.com").mkdir(parents=True)
    (root / "host/var/lib/kubelet/plugins/modal.example.com/half-0").touch()
    assert "claim old-holder holds it" in machine.trial(MODAL, "half-0").errors
    assert machine.calls() == []


def test_a_trial_and_the_nodes_agent_keep_out_of_each_others_way(node, root):
    (node.host_root / "dev").mkdir()
    (node.host_root / "sys").symlink_to("/sys")
    library, driver = str(node.install("modal")), "modal.example.com"
    agent_calls, trial_calls = root / "agent-calls", root / "trial-calls"
    node.start(CALLS=str(agent_calls))
    node.wait_for_devices(7, driver)
    kubelet, claim = node.kubelet(driver), node.claim("half-0", driver=driver)
    words = ["backend", "try", library, "--allow-side-effects"]

    command = [POLYDRA, *words, "card", "--config", node.write_config()]
    environment = clean_environment({"FLAWS": "hangs", "CALLS": str(trial_calls)})
    with subprocess.Popen(command, env=environment) as trial, ThreadPoolExecutor(1) as pool:
        try:
            wait_for(trial_calls.exists, "the trial's prepare to begin")
            prepared = pool.submit(kubelet.prepare, claim)
            wait_for(lambda: "preparing" in node.command("claims").stdout, "the claim to wait")
            assert not agent_calls.exists()
        finally:
            trial.terminate()
        prepared.result()
    assert trial_calls.read_text() == "prepare S1\nunprepare S1\n"

    trial_calls.unlink()
    for device, reason in (("half-0", "it"), ("half-1", "half-0, which is in a counter set")):
        result = node.command(*words, device, CALLS=str(trial_calls))
        assert re.search(
            f"{device} is in use: claim .*{claim.name}.* holds {reason}", result.stderr
        )
    node.agent.stop()
    node.records()[0].write_text("damaged\n")
    assert "is in use" in node.command(*words, "half-0", CALLS=str(trial_calls)).stderr
    assert not trial_calls.exists()

    node.start(CALLS=str(agent_calls)).wait_for_log("rebuilt the record")
    node.kubelet(driver).unprepare(claim)
    wait_for(lambda: claim.uid not in node.command("claims").stdout, "the claim's cleanup")
    result = node.command(*words, "card", "--reset", FLAWS="admits-open", CALLS=str(trial_calls))
    assert result.returncode == 0, result.stderr
    assert trial_calls.read_text().endswith("reset S1\n")
    assert "backend modal is released" in node.agent.log
