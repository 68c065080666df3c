"""A DaemonSet, DeviceClasses and a status for each AcceleratorConfig."""

import json
import subprocess
import tomllib

import pytest
import yaml
from harness.accelerator_config import CLASSES, CONFIGS, ONLY_FAKE, OUR_CLASSES, Config
from harness.api import ApiError
from harness.build import SOURCE
from harness.chart import CHART
from harness.controller import run_controller_command
from harness.fleet import Fleet
from harness.waiting import wait_for, wait_until_equal

FLAGS = ("--configs-defaults", json.dumps({"image": "polydra:test"}))


class Scene:
    def __init__(self, controllers):
        self.api, self.controllers = controllers.api, controllers
        self.fleet = Fleet(controllers)
        self.sets = f"/apis/apps/v1/namespaces/{controllers.namespace}/daemonsets"

    def start(self):
        return self.controllers.start(*FLAGS, wait_for="configs")

    def config(self, name, **spec):
        usual = {"nodeSelector": {"kind": name}, "backends": ONLY_FAKE}
        return Config(self.api, name, **{**usual, **spec})

    def daemon_set(self, config):
        return self.api.find(f"{self.sets}/polydra-{config.name}")

    def settings(self, config):
        annotations = self.daemon_set(config)["spec"]["template"]["metadata"]["annotations"]
        return tomllib.loads(annotations["polydra.dev/config"])

    def owners(self):
        return {
            one["metadata"]["name"]: sorted(o["name"] for o in one["metadata"]["ownerReferences"])
            for one in self.api.get(OUR_CLASSES)["items"]
        }


@pytest.fixture
def scene(controllers):
    scene = Scene(controllers)
    yield scene
    scene.fleet.close()


@pytest.mark.concurrency
def test_each_config_has_its_daemon_set_which_follows_it_and_is_put_back(scene):
    controller = scene.start()
    first = scene.config("a", tolerations=[{"key": "k", "operator": "Exists"}], image="other:1")
    second = scene.config("b", mode="device-plugin", config={"on_unhealthy": "evict"})
    for config in (first, second):
        config.wait_for_problems()
    pod = scene.daemon_set(first)["spec"]["template"]["spec"]
    assert pod["nodeSelector"] == {"kind": "a", "kubernetes.io/os": "linux"}
    assert pod["tolerations"] == [{"key": "k", "operator": "Exists"}]
    assert pod["containers"][0]["image"] == "other:1"
    assert (
        scene.settings(second).items() >= {"mode": "device-plugin", "on_unhealthy": "evict"}.items()
    )
    wait_until_equal(scene.owners, {"fake.polydra.dev": ["a"]})

    first.change(backends={"fake": {"chips": 5}})
    wait_for(lambda: scene.settings(first)["backends"]["fake"]["chips"] == 5)
    path = f"{scene.sets}/polydra-a"
    scene.api.patch(path, {"spec": {"template": {"spec": {"hostNetwork": True}}}})
    wait_for(lambda: not scene.daemon_set(first)["spec"]["template"]["spec"].get("hostNetwork"))
    scene.api.delete(path)
    generation = wait_for(lambda: scene.daemon_set(first))["metadata"]["generation"]

    counts = {"desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberReady": 2}
    scene.api.patch(f"{path}/status", {"status": {**counts, "observedGeneration": generation}})
    wait_for(lambda: first.status.items() >= counts.items())
    assert first.status["conditions"][0]["reason"] == "Progressing"
    scene.api.patch(f"{path}/status", {"status": {"numberReady": 3}})
    wait_for(lambda: first.status["conditions"][0]["reason"] == "AgentsReady")

    controller.kill()
    versions = [scene.api.get(one)["metadata"]["resourceVersion"] for one in (path, first.path)]
    scene.start()
    assert versions == [
        scene.api.get(one)["metadata"]["resourceVersion"] for one in (path, first.path)
    ]
    second.change(runAgent=False)
    wait_for(lambda: not scene.daemon_set(second))


def test_what_holds_for_the_default_image_is_not_assumed_of_another(scene):
    defaults = {
        "image": "polydra:test",
        "imageArchitecture": "amd64",
        "imageArchitectures": ["arm64"],
        "hostPaths": {"createTpuDirectories": False},
    }
    scene.controllers.start("--configs-defaults", json.dumps(defaults), wait_for="configs")

    def pod_of(name, **spec):
        config = scene.config(name, backends={}, **spec)
        config.wait_for_problems()
        return scene.daemon_set(config)["spec"]["template"]["spec"]

    usual, other = pod_of("a"), pod_of("b", image="older:1", resources={"limits": {"cpu": 1}})
    assert usual["nodeSelector"]["kubernetes.io/arch"] == "amd64"
    assert [one["name"] for one in usual["initContainers"]] == ["copy-tpu-env"]
    assert "kubernetes.io/arch" not in other["nodeSelector"]
    assert "affinity" not in usual and "affinity" not in other
    assert "initContainers" not in other
    assert other["containers"][0]["resources"]["requests"] == {"cpu": "0", "memory": "0"}


def test_a_config_is_warned_of_the_releases_settings_that_it_does_not_inherit(scene):
    fields = ["backends.tpu.log_dir", "backends.tt.exclude", "deviceClasses.extra", "hostNetwork"]
    defaults = {"image": "polydra:test", "notInherited": fields}
    scene.controllers.start("--configs-defaults", json.dumps(defaults), wait_for="configs")
    config = scene.config("a", backends={"tt": {"enabled": False}}, mode="device-plugin")
    message = config.wait_for_problems("ReleaseSettingsIgnored")
    assert "sets backends.tpu.log_dir, hostNetwork, which" in message
    assert scene.daemon_set(config)
    config.change(backends={"tpu": {"log_dir": "/logs"}}, hostNetwork=False)
    config.wait_for_problems()


def test_a_status_says_when_a_controller_last_checked_it(scene):
    controller, config, long_ago = scene.start(), scene.config("a"), "2020-01-01T00:00:00Z"
    config.wait_for_problems()
    controller.kill()
    assert config.status["lastCheckTime"] > long_ago
    scene.api.patch(f"{config.path}/status", {"status": {"lastCheckTime": long_ago}})
    scene.start()
    wait_for(lambda: config.status["lastCheckTime"] > long_ago)


def test_helm_uninstall_warns_of_each_config_that_it_leaves_behind(scene):
    namespace = scene.controllers.namespace

    def run(*command):
        where = (f"--kubeconfig={scene.api.kubeconfig}", f"--namespace={namespace}")
        return subprocess.run([*command, *where], capture_output=True, text=True, check=True).stderr

    off = ("installCRD", "wiring.enabled", "tpu_limits.enabled", "rollouts.enabled")
    values = ",".join(f"controller.{key}=false" for key in off)
    values += ",controller.enabled=true,kubeletPlugin.enabled=false,admissionPolicy.tpuLimits=false"
    run("helm", "install", "polydra", CHART, f"--set={values}")
    try:
        for name in ("a", "b"):
            scene.config(name)
        rehearsal = ("kubectl", "delete", "deployment/polydra-controller", "--dry-run=server")
        # The API server looks for new kinds only twice a minute.
        wait_for(lambda: "acceleratorconfig b" in run(*rehearsal), "the policy", timeout=60)
    finally:
        warnings = run("helm", "uninstall", "polydra")
    for name in ("a", "b"):
        assert f"the AcceleratorConfig {name} is left without a controller" in warnings


def test_configs_that_share_a_node_name_each_other_and_nothing_changes(scene):
    shared, apart = scene.fleet.nodes(2)
    shared.label("kind", "a")
    apart.label("kind", "c")
    scene.start()
    first, third = scene.config("a"), scene.config("c")
    first.wait_for_problems()
    before = scene.daemon_set(first)
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [shared.name]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    second = scene.config("b", nodeSelector={}, affinity={"nodeAffinity": required})
    assert f"{shared.name} with the config b" in first.wait_for_problems("NodeCoverageCollision")
    assert f"{shared.name} with the config a" in second.wait_for_problems("NodeCoverageCollision")
    for config in (first, third):
        config.change(backends={"fake": {"chips": 7}})
    first.wait_for_problems("NodeCoverageCollision")
    third.wait_for_problems()
    assert scene.settings(third)["backends"]["fake"]["chips"] == 7
    assert scene.daemon_set(first) == before
    assert scene.daemon_set(second) is None
    assert scene.owners() == {"fake.polydra.dev": ["a", "c"]}

    second.delete()
    first.wait_for_problems()
    assert scene.settings(first)["backends"]["fake"]["chips"] == 7


def test_the_agents_of_a_config_that_is_held_back_keep_their_nodes(scene):
    (node,) = scene.fleet.nodes(1)
    node.label("kind", "a")
    scene.start()
    first = scene.config("a")
    first.wait_for_problems()
    first.change(nodeSelector={"kind": "none"}, backends={"fake": {"chps": 1}})
    first.wait_for_problems("InvalidSpec")
    second = scene.config("b", nodeSelector={"kind": "a"})
    second.wait_for_problems("NodeCoverageCollision")
    first.change(backends={"fake": {"chps": None}})
    second.wait_for_problems()


def test_a_class_has_each_config_as_an_owner_and_another_s_class_is_left_alone(scene):
    theirs = scene.api.create(CLASSES, {"metadata": {"name": "theirs.example.com"}, "spec": {}})
    extra = {"extra": [{"name": "theirs.example.com", "driver": "x.example.com"}]}
    scene.start()
    first, second = scene.config("a", deviceClasses=extra), scene.config("b")
    wait_until_equal(scene.owners, {"fake.polydra.dev": ["a", "b"]})
    second.change(deviceClasses={"extendedResources": False})
    assert "config a defines the DeviceClass fake.polydra.dev" in second.wait_for_problems(
        "InvalidSpec"
    )
    first.change(deviceClasses={"create": False})
    second.wait_for_problems()
    wait_until_equal(scene.owners, {"fake.polydra.dev": ["b"]})
    assert "extendedResourceName" not in scene.api.get(f"{CLASSES}/fake.polydra.dev")["spec"]
    second.change(mode="device-plugin")
    wait_until_equal(scene.owners, {})
    assert scene.api.get(f"{CLASSES}/theirs.example.com") == theirs
    scene.api.delete(f"{CLASSES}/theirs.example.com")


def test_an_unusable_config_says_why_and_harms_no_other(scene):
    term = {"matchExpressions": [{"key": "k", "operator": "In"}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    installer = {"version": "1", "image": "i"}
    cases = {
        "needs values": {"affinity": {"nodeAffinity": required}},
        '"reset"': {"backends": {"tt": {"rest": "always"}}},
        "backends.tt: ": {"backends": {"tt": {"reset": "seldom"}}},
        "sometimes": {"backends": {"tt": {"reset": "sometimes"}}},
        "only letters": {"backends": {"acme": {"a = 1\nb": 1}}},
        "host's network": {"hostNetwork": False, "backends": {"tpu": {"tune_network": True}}},
        "NODE_NAME": {"env": [{"name": "NODE_NAME", "value": "x"}]},
        "less than or equal to cpu limit": {
            "resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}
        },
        "expected map": {"env": [{"name": "A", "valueFrom": {"fieldRef": "spec.nodeName"}}]},
        "not declared": {"env": [{"name": "A", "valueFrom": {"feldRef": {}}}]},
        "twice": {"imagePullSecrets": [{"name": "a"}, {"name": "a"}]},
        "leaves off": {"rollout": {"backend": "tt", "driver": installer}},
        "set rollout.driverName": {"rollout": {"backend": "acme", "driver": installer}},
        "compilation failed": {
            "deviceClasses": {
                "extra": [{"name": "x.example.com", "driver": "x", "selector": "1 +"}]
            }
        },
    }
    configs = {
        words: scene.config(f"bad-{i}", **spec) for i, (words, spec) in enumerate(cases.items())
    }
    good = scene.config("good")
    controller = scene.start()
    for words, config in configs.items():
        message = config.wait_for_problems("InvalidSpec")
        assert words in message
        assert "/proc/" not in message
    good.wait_for_problems()
    assert scene.daemon_set(good)
    assert scene.daemon_set(configs['"reset"']) is None
    name = "polydra_controller_config_condition"
    wait_for(lambda: sum(controller.metric(name, condition="InvalidSpec")) == len(cases))


@pytest.mark.parametrize(
    "spec",
    [
        {"mode": "standalone"},
        {"imgae": "x"},
        {"hostPaths": {"state": "relative"}},
        {"backends": {"tpu": {"tune_network": "false"}}},
        {"rollout": {"backend": "tt", "driver": {"version": 2.5, "image": "i"}}},
        {"rollout": {"backend": "tt", "upgradePolicy": {"maxUnavailable": "120%"}}},
        {"rollout": {"backend": "tt", "upgradePolicy": {"maxUnavailable": -1}}},
    ],
)
def test_the_schema_refuses(scene, spec):
    with pytest.raises(ApiError, match=r"^4(00|22)"):
        Config(scene.api, "bad", **spec)


def test_the_examples_are_valid(scene):
    files = sorted((SOURCE / "packaging/examples/configs").glob("*.yaml"))
    examples = [one for file in files for one in yaml.safe_load_all(file.read_text())]
    configs = [Config(scene.api, one["metadata"]["name"], **one["spec"]) for one in examples]
    scene.start()
    for config in configs:
        config.wait_for_problems()
    policy = scene.api.get(f"{CONFIGS}/tenstorrent")["spec"]["rollout"]["upgradePolicy"]
    assert policy["haltOnFailure"]


def test_the_class_of_a_config_that_is_held_back_stays_as_it_is(scene):
    def defining(driver):
        return {"extra": [{"name": "mine.example.com", "driver": driver}]}

    scene.start()
    first = scene.config("a", deviceClasses=defining("a.example.com"))
    first.wait_for_problems()
    stored = wait_for(lambda: scene.api.find(f"{CLASSES}/mine.example.com"))
    second = scene.config("b", deviceClasses=defining("b.example.com"))
    second.wait_for_problems("InvalidSpec")
    first.change(backends={"fake": {"chps": 1}})
    wait_for(lambda: "is held back" in second.wait_for_problems("InvalidSpec"))
    assert scene.api.get(f"{CLASSES}/mine.example.com") == stored


def test_an_orphaned_daemon_set_keeps_its_nodes_until_a_config_of_its_name_comes(scene):
    (node,) = scene.fleet.nodes(1)
    node.label("kind", "a")
    controller = scene.start()
    first = scene.config("a")
    first.wait_for_problems()
    controller.kill()
    first.delete()
    scene.api.patch(f"{scene.sets}/polydra-a", {"metadata": {"ownerReferences": None}})
    scene.start()
    second = scene.config("b", nodeSelector={"kind": "a"})
    assert "left by the config a" in second.wait_for_problems("NodeCoverageCollision")
    second.delete()
    scene.config("a").wait_for_problems()


def test_misspelt_names_are_told_of(scene):
    controller = scene.controllers.start(*FLAGS, POLYDRA_CONTROLLER_EVICTON_ENABLED="false")
    assert "nearest valid one is POLYDRA_CONTROLLER_EVICTION_ENABLED" in controller.log
    scene.config("a", backends={"tenstorrent": {"reset": "always"}})
    controller.wait_for_log('UnknownBackend: the backend "tenstorrent" is not one of .*tt')
    done = run_controller_command("rnu")
    assert done.returncode == 2
    assert '"rnu" is no command' in done.stderr
