"""What earlier releases stored, built and named still works. See support/released/README.md."""

import json
import re
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness.acme_host import AcmeHost
from harness.amd_host import AmdHost
from harness.build import BACKENDS, BUILD, SANITIZED, SOURCE
from harness.chart import CHART, run
from harness.commands import Findings, listed, polydra
from harness.controller import CONTROLLER
from harness.kubelet import Claim, Refused
from harness.node import FAKE, opaque
from harness.nvidia_host import NvidiaHost
from harness.program import clean_environment
from harness.tpu_node import TPU
from harness.waiting import wait_for, wait_until_equal
from released import RELEASES, interfaces
from released.interfaces import flag_for, recorded, settings_in, variable_for
from released.machine import simulated_machine

ACME = "acme.example.com"
# The fake backend publishes Polydra's own version as its driver's.
OWN_VERSION = "driverVersion"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def machine(root, server):
    with simulated_machine(root, server.api) as machine:
        yield machine


# Stored state


@pytest.fixture
def answers(machine, release):
    """What the release's agent had answered. Its files are in place, and no agent runs yet."""
    return machine.restore(release)


def claims_in(answers, state):
    found = [one for one in answers["claims"] if one["state"] == state]
    assert found, f"the release left no claim that is {state}"
    return found


def as_claim(listing):
    return Claim(listing["uid"], listing["name"], listing["namespace"])


def assert_prepared_as_before(machine, answers):
    for claim in claims_in(answers, "prepared"):
        devices = machine.node.kubelet(claim["driver"]).prepare(as_claim(claim))
        assert machine.containers(devices) == answers["prepared"][claim["uid"]]


def test_every_record_is_read_as_its_release_read_it(machine, answers):
    # Without these two, nothing but a record can tell of a claim.
    shutil.rmtree(machine.node.cdi_dir)
    shutil.rmtree(machine.node.kubelet_dir)
    now = {claim["uid"]: claim for claim in machine.ask("claims")}
    assert sorted(now) == sorted(claim["uid"] for claim in answers["claims"])
    for claim in answers["claims"]:
        assert {**claim, "problem": ""}.items() <= {**now[claim["uid"]], "problem": ""}.items()


@pytest.mark.parametrize("specs", ["kept", "rendered-again"])
def test_prepared_claims_hold_their_devices_until_they_are_unprepared(machine, answers, specs):
    node, prepared = machine.node, claims_in(answers, "prepared")
    if specs == "rendered-again":
        shutil.rmtree(node.cdi_dir)
    setups = node.setups()
    machine.start()
    assert_prepared_as_before(machine, answers)
    assert node.setups()["chip-0"] == setups["chip-0"]
    rivals = [
        (one["driver"], node.claim(*one["devices"], driver=one["driver"])) for one in prepared
    ]
    # All at once, since the agent waits some seconds for a held device before it refuses.
    with ThreadPoolExecutor(len(rivals)) as pool:
        attempts = [pool.submit(node.kubelet(driver).prepare, rival) for driver, rival in rivals]
    for attempt in attempts:
        with pytest.raises(Refused, match="|".join(one["name"] for one in prepared)):
            attempt.result()

    for claim in prepared:
        node.kubelet(claim["driver"]).unprepare(as_claim(claim))
    node.write_kubelet_state({})
    wait_until_equal(node.leftovers, [])
    for driver, rival in rivals:
        node.kubelet(driver).prepare(rival)
        node.kubelet(driver).unprepare(rival)
    assert list(node.state_dir.glob("drivers/*/damaged/*")) == []


@pytest.mark.parametrize("state", ["preparing", "releasing"])
def test_a_claim_that_the_old_agent_died_on_is_cleaned_up(machine, answers, state):
    node, (unfinished,) = machine.node, claims_in(answers, state)
    machine.start()
    # The claim of Google's driver, which the old agent released, must not be adopted again either.
    wait_until_equal(
        lambda: {one["uid"] for one in machine.ask("claims")}, set(answers["prepared"])
    )
    (chip,) = unfinished["devices"]
    assert chip not in node.setups()
    node.kubelet().prepare(claim := node.claim(chip))
    assert node.setups()[chip] == [claim.uid]


def test_chips_keep_their_names_although_missing_silent_or_renumbered(machine, answers):
    machine.tpu.lose(0)
    machine.tpu.renumber({1: 2, 2: 1})
    machine.tt.lose(3)
    machine.tt.renumber({0: 1, 1: 0})
    machine.tt.hang(2)
    machine.furiosa.lose(2)
    machine.furiosa.renumber({0: 1, 1: 0})
    machine.furiosa.kill(1)
    machine.start()
    now, then = machine.devices(), answers["devices"]
    assert {n: now[n]["hardware_id"] for n in now} == {n: then[n]["hardware_id"] for n in then}
    silent = ("tt/tt-3", "furiosa/npu1")
    assert [(now[one]["present"], now[one]["health"]) for one in silent] == [
        (True, "unhealthy")
    ] * 2
    for missing in ("tpu/0", "tt/tt-2", "furiosa/npu2"):
        assert now[missing]["health"] == "unhealthy"
    wait_for(lambda: "0" in machine.node.taints(TPU), "the missing chip's taint")


def test_what_remote_sources_last_said_stands_while_they_are_silent(machine, answers):
    machine.tt.lose(3)
    machine.furiosa.lose(2)
    machine.metadata.status = 500
    machine.fabric.stop()
    shutil.rmtree(machine.node.cdi_dir)
    machine.start()
    assert_prepared_as_before(machine, answers)
    now = machine.devices()
    for name, then in answers["devices"].items():
        if name.startswith("fake/"):
            then["attributes"].pop(OWN_VERSION, None)
        assert then["attributes"].items() <= now[name]["attributes"].items(), name
        assert (then["present"], then["capacity"]) == (now[name]["present"], now[name]["capacity"])


def test_the_tpu_backend_writes_the_keys_that_its_release_reads(machine, release):
    def stored(root):
        with suppress(FileNotFoundError):
            return set(interfaces.fields_of(json.loads((root / path).read_text()), ""))
        return set()

    path = "state/backends/tpu/host.json"
    then = stored(release / "node")
    assert ".answers.the node's labels.topology" in then
    machine.start()
    wait_until_equal(lambda: then - stored(machine.node.root), set())


# Compiled backends


def install_released(node, release, name, **settings):
    library = BUILD / "tests/support/released" / release.name / f"{name}.so"
    node.config["backends"][name] = settings
    return shutil.copy(library, node.backend_dir)


def assert_conforms(node, library):
    findings = Findings(node.command("backend", "check", library, "-o", "json"))
    assert findings.checks("failed") == set()
    assert {"abi", "devices", "edits-dra"} <= findings.checks("ok")


def test_a_c_backend_built_from_the_released_header_is_served(node, release):
    host = AcmeHost(node.host_root)
    host.plug(3, "serial-a")
    host.plug(4, "serial-b", "0000:05:00.0")
    host.write(4, celsius="60")
    assert_conforms(node, install_released(node, release, "acme", max_celsius=60))
    node.start()
    assert node.wait_for_devices(2, ACME)["acme-3"]["capacity"]["memory"]["value"] == "16Gi"
    kubelet, claim = node.kubelet(ACME), node.claim("acme-3", driver=ACME)
    container = node.container(kubelet.prepare(claim))
    assert (container.env["ACME_CHIP_3"], list(container.nodes)) == ("serial-a", ["/dev/acme3"])
    node.wait_for_taints({"acme-4": "degraded:NoSchedule"}, ACME)
    kubelet.unprepare(claim)
    assert node.leftovers() == []


def test_a_cpp_backend_built_from_the_released_headers_is_served(node, release):
    settings = {"chips": 2, "partitions": 2, "control_dir": str(node.control_dir)}
    assert_conforms(node, install_released(node, release, "fake", **settings))
    node.config["metrics"] = {"interval_seconds": 1}
    node.start()
    node.wait_for_devices(6)
    kubelet, claim = node.kubelet(), node.claim("chip-1-part-0", config=[opaque({"note": "hi"})])
    env = node.container(kubelet.prepare(claim)).env
    assert (env["FAKE_VISIBLE_CHIPS"], env["FAKE_NOTE"]) == ("1.0", "hi")
    assert node.setups() == {"chip-1-part-0": [claim.uid]}
    assert not kubelet.can_prepare(node.claim("chip-1"))
    wait_for(lambda: any(node.agent.metric("polydra_device_memory_used_bytes", device="chip-1")))
    node.tell_chip("chip-0", "fail-prepare")
    with pytest.raises(Refused, match="says fail-prepare"):
        kubelet.prepare(node.claim("chip-0", driver=FAKE))
    kubelet.unprepare(claim)
    wait_until_equal(node.leftovers, [])


@pytest.mark.skipif(SANITIZED, reason="its host has no sanitizer's runtime")
@pytest.mark.parametrize(("backend", "make_host"), [("nvidia", NvidiaHost), ("amd", AmdHost)])
def test_a_gpu_backend_is_no_rival_under_the_first_release(root, backend, make_host):
    released, program = SOURCE / "tests/support/released", root / "short_host"
    run("cc", f"-I{released}/0.1.0/sdk/include", released / "short_host.c", "-o", program, "-ldl")
    make_host(root / "host")
    (root / "state").mkdir()
    printed = run(program, BACKENDS / f"{backend}.so", root / "host", root / "state")

    def all_of(kind):
        return re.findall(f"^{kind} (.*)", printed, re.M)

    assert all_of("device") == [] and "cannot yield" in all_of("problem")[0]
    # That release refuses a backend with any other name.
    assert all(name.isidentifier() for name in all_of("setting") + all_of("parameter"))


# Public names


def assert_all_appear(release, readers):
    for kind, read in readers.items():
        wait_until_equal(lambda k=kind, read=read: sorted(recorded(release, k) - read()), [])


def test_commands_and_their_flags_remain(release):
    assert recorded(release, "commands") - interfaces.commands() == set()


def test_make_targets_remain(release):
    assert recorded(release, "make-targets") - interfaces.make_targets(SOURCE) == set()


def test_the_agents_json_fields_metrics_and_routes_remain(machine, release):
    with interfaces.agent_at_work(machine) as readers:
        assert_all_appear(release, readers)


def test_the_controllers_json_fields_metrics_and_routes_remain(controllers, release):
    assert recorded(release, "controller-json") - interfaces.explain_fields(release) == set()
    with interfaces.controller_at_work(controllers) as readers:
        assert_all_appear(release, readers)


@pytest.mark.parametrize(
    ("kind", "read"),
    [("chart-values", interfaces.chart_values), ("crd-fields", interfaces.crd_fields)],
    ids=["chart-values", "crd-fields"],
)
def test_a_schema_keeps_its_fields_and_requires_no_more_of_them(release, kind, read):
    then, now = recorded(release, kind), read(SOURCE)
    assert {name for name in then - now if not name.endswith(" is required")} == set()
    # What is required inside a new field cannot break an object that lacks that field.
    required = {name for name in now - then if name.endswith(" is required")}
    parents = {name.partition(" ")[0] for name in then}
    assert {name for name in required if name.rpartition(".")[0] in parents} == set()


def test_values_that_set_everything_still_take_effect(release):
    values = release / "settings/values.yaml"
    rendered = run("helm", "template", "polydra", CHART, "-f", values)
    words = re.findall(r"\bset-[a-z-]+", values.read_text())
    assert words
    assert [word for word in words if word not in rendered] == []


# Settings


@pytest.fixture
def aliases(release):
    return tomllib.loads((release / "settings/aliases.toml").read_text())


def spelled(names_and_values):
    """Splits them into flags and variables."""
    flags = [f"{name}={value}" for name, value in names_and_values.items() if name[0] == "-"]
    return flags, {name: value for name, value in names_and_values.items() if name[0] != "-"}


def test_the_agent_takes_each_setting_as_a_key_a_flag_and_a_variable(node, release, aliases):
    file = release / "settings/agent.toml"
    values = settings_in(file)
    for backend in tomllib.loads(file.read_text())["backends"]:
        node.install(backend)
    (node.root / "empty.toml").touch()
    shutil.copy(node.api.kubeconfig, node.root / "kubeconfig")

    def effective(given, *flags, config="empty.toml"):
        """The values of the settings that are not left at their defaults."""
        more, variables = spelled(given)
        command = ("config", "check", f"--config={config}", "-o", "json", *flags, *more)
        settings = listed(polydra(*command, cwd=node.root, **variables))["settings"]
        return {
            k: one["value"] for k, one in settings.items() if one["origin"] not in ("", "default")
        }

    assert effective({}, config=file) == values
    flags = {flag_for(key): value for key, value in values.items()}
    assert effective(flags, *aliases["ignored_flags"]) == values
    assert effective({variable_for(key, "polydra_"): v for key, v in values.items()}) == values
    for alias, key in aliases["agent"].items():
        others = {flag: value for flag, value in flags.items() if flag != flag_for(key)}
        assert effective({**others, alias: values[key]}) == values, alias


def explain(release, root, given, *flags):
    more, variables = spelled(given)
    (root / "profiles").mkdir(exist_ok=True)
    command = [CONTROLLER, "explain", release / "settings/pod.yaml", *flags, *more]
    environment = clean_environment(variables)
    return subprocess.run(
        command, env=environment, cwd=root, capture_output=True, text=True, timeout=60, check=False
    )


def test_the_controller_takes_each_setting_as_a_key_a_flag_and_a_variable(root, release):
    file = release / "settings/controller.toml"
    values = settings_in(file)
    results = [
        explain(release, root, {}, f"--config={file}"),
        explain(release, root, {flag_for(key): value for key, value in values.items()}),
        explain(
            release, root, {variable_for(k, "polydra_controller_"): v for k, v in values.items()}
        ),
    ]
    # An unknown key or flag is an error, and an unknown variable is a warning.
    assert [(one.returncode, one.stderr) for one in results] == [(0, "")] * 3
    assert len({one.stdout for one in results}) == 1
    assert values["node_pools.zone"] in results[0].stdout


def test_the_controllers_other_names_for_settings_remain(root, release, aliases):
    values = settings_in(release / "settings/controller.toml")
    base = {flag_for(key): value for key, value in values.items()}

    def outcome(given):
        result = explain(release, root, given)
        return result.returncode, result.stdout

    for alias, key in aliases["controller"].items():
        others = {flag: value for flag, value in base.items() if flag != flag_for(key)}
        # Where `explain` does not show a valid value, it still refuses one that is not.
        trials = (values[key], "not valid")
        by_flag = [outcome({**others, flag_for(key): value}) for value in trials]
        assert by_flag != [outcome(others)] * 2, f"nothing shows the effect of {key}"
        assert [outcome({**others, alias: value}) for value in trials] == by_flag, alias
