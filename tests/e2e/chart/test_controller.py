"""The controller as the chart installs it, with its own RBAC permissions and no more."""

import contextlib
import tomllib

import pytest
from harness.accelerator_config import (
    CONFIGS,
    CRDS,
    ONLY_FAKE,
    OUR_CLASSES,
    Config,
    install_crd,
    wait_until_served,
)
from harness.api import ApiError
from harness.build import SOURCE
from harness.chart import REQUIRED, Rendered, run
from harness.cluster import PODS
from harness.controller import Controllers
from harness.kubectl_plugin import kubectl_polydra
from harness.release import FAKE_CONTROL, IN_NAMESPACE, NAMESPACE
from harness.tpu_host import TpuHost
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import env_of, indexed_job, pod_of

JOBS = "/apis/batch/v1/namespaces/default/jobs"
CRD = f"{CRDS}/acceleratorconfigs.polydra.dev"
CONTROLLER = {"enabled": True}
TERMS = [
    {"matchExpressions": [{"key": "pool", "operator": "Exists"}]},
    {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]},
    {},
]
AFFINITY = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": TERMS}}}
VALUES = [
    {},
    {"backends": ONLY_FAKE, "hostPaths": {"kubelet": "/run/k", "root": "/sim/", "features": ""}},
    {
        "hostPaths": {"createTpuDirectories": True},
        "backends": {"furiosa": {"partitions": "none"}, "tt": {"fabric_address": "a.ttfm.svc:1"}},
    },
    {
        "mode": "device-plugin",
        "backends": {"tt": {"reset": "always"}, "tpu": {"tune_network": False, "log_dir": "/l"}},
    },
    {
        "backendImages": [{"name": "acme", "image": "acme:1", "path": "/opt/acme/"}],
        "backends": {"furiosa": {"driver_name": "npu.example.com", "partitions": [2, 4]}},
        "deviceClasses": {"extra": [{"name": "acme.example.com", "driver": "acme.example.com"}]},
        "config": {"on_unhealthy": "evict", "timeouts": {"call_seconds": 5}},
    },
    {
        "hostPaths": {"kubelet": "/run/k", "root": "/sim/"},
        "backends": {
            "nvidia": {"enabled": True, "hook_dir": "/opt/hook/", "driver_name": "gpu.example.com"},
            "amd": {"enabled": True, "partition_on_demand": True},
        },
    },
    {
        "mode": "device-plugin",
        "backendImages": [{"name": "amd", "image": "own:1"}],
        "backends": {"nvidia": {"enabled": True, "hook_dir": "/var/lib/polydra"}},
    },
    {
        "backendImages": [{"name": "acme", "image": "acme:1"}],
        "backends": {"nvidia": {"own_setting": 1}, "amd": {"enabled": True}},
    },
]


def comparable(daemon_set):
    """Without what names its owner, and in one order."""
    template = daemon_set["spec"]["template"]
    pod = template["spec"]
    for items in (pod["volumes"], pod["containers"][0]["volumeMounts"]):
        items.sort(key=lambda item: item["name"])
    settings = tomllib.loads(template["metadata"]["annotations"]["polydra.dev/config"])
    for spelt_out in ("plugins_dir", "registrar_dir"):
        settings["kubernetes"].pop(spelt_out, None)
    settings["backends"]["fake"].setdefault("chips", 0)
    settings["backends"]["tpu"].setdefault("env_file", "/etc/tpu/tpu-env")
    return pod, settings, daemon_set["spec"]["updateStrategy"]


@pytest.mark.parametrize(
    ("values", "hardened"), [*((values, "false") for values in VALUES), ({}, "true")]
)
def test_a_config_gives_the_agents_and_classes_that_the_same_values_give(
    root, api, values, hardened
):
    nowhere = {"nodeSelector": {"no": "node"}, **({"affinity": AFFINITY} if values else {})}
    flags = ("--kube-version=1.34.0", "--namespace=default", f"--set=hardened.enabled={hardened}")
    chart = Rendered(*flags, **values, kubeletPlugin=nowhere)
    (deployment,) = Rendered(*flags, controller=CONTROLLER).all("Deployment")
    annotations = deployment["spec"]["template"]["metadata"]["annotations"]
    defaults = tomllib.loads(annotations["polydra.dev/controller-config"])["configs"]["defaults"]
    install_crd(api)
    controllers = Controllers(root, api)
    try:
        Config(api, "same", **values, **nowhere)
        controllers.start("--configs-defaults", defaults, wait_for="configs")
        sets = f"/apis/apps/v1/namespaces/{controllers.namespace}/daemonsets"
        chart.daemon_set["metadata"].pop("namespace")
        assert comparable(api.get(f"{sets}/polydra-same")) == comparable(
            api.create(f"{sets}?dryRun=All", chart.daemon_set)
        )
        classes = [api.get(OUR_CLASSES)["items"], chart.all("DeviceClass")]
        ours, charts = ({one["metadata"]["name"]: one["spec"] for one in some} for some in classes)
        assert ours == charts
    finally:
        controllers.close()
        for path in (CONFIGS, OUR_CLASSES, CRD):
            api.delete(path)
        wait_for(lambda: not api.find(CRD))


@pytest.fixture
def installed(node, release):
    release.apply(controller=CONTROLLER, backends=ONLY_FAKE)
    wait_until_served(node.api)
    yield
    # A pod that is still starting has no log to read.
    run("kubectl", "rollout", "status", "-n", NAMESPACE, "deployment/polydra-controller")
    logs = (
        "kubectl",
        "logs",
        "-n",
        NAMESPACE,
        "--tail=-1",
        "-l",
        "app.kubernetes.io/component=controller",
    )
    print(log := run(*logs))
    node.api.delete(CRD)
    assert "forbidden" not in log


def test_a_config_runs_the_agent_and_every_job_has_its_permissions(node, release, installed):
    api = node.api
    config = Config(api, "fake", backends=ONLY_FAKE, config={"on_unhealthy": "evict"})
    assert "node-1 with the DaemonSet polydra/polydra" in config.wait_for_problems(
        "NodeCoverageCollision"
    )

    columns = api.get(CRD)["spec"]["versions"]
    older = [{**columns[0], "additionalPrinterColumns": []}]
    api.patch(f"{CRD}?fieldManager=helm", {"spec": {"versions": older}})
    release.apply("--force-conflicts", controller=CONTROLLER, kubeletPlugin={"enabled": False})
    assert api.get(CRD)["spec"]["versions"] == columns, "an upgrade updates the CRD"
    row = ["fake", "1", "1", "1", "AgentsReady"]
    listing = ("kubectl", "get", "acceleratorconfigs", "--no-headers")
    wait_until_equal(lambda: run(*listing).split()[:5], row, timeout=90)
    wait_for(lambda: len(release.agents()) == 1, "the chart's agent to go")

    def pod_with_a_chip():
        limits = {"polydra.dev/fake": 1}
        return node.create_pod(containers=[{"resources": {"limits": limits}}]).wait_until_running()

    pod = pod_with_a_chip()
    diagnosis = kubectl_polydra(api.kubeconfig, "doctor", HOME=str(node.root))
    assert "node-1: the kubelet has registered fake.polydra.dev" in diagnosis.stdout
    (FAKE_CONTROL / f"chip-{pod.env()['FAKE_VISIBLE_CHIPS']}").write_text("unhealthy\n")
    wait_for(lambda: not pod.exists(), "its eviction")

    pod = pod_with_a_chip()
    driver = {"version": "9.0.0", "image": "localhost/busybox:test", "command": ["false"]}
    config.change(
        rollout={"backend": "fake", "driver": driver, "upgradePolicy": {"autoUpgrade": True}}
    )
    assert "exit status 1" in config.wait_for_rollout("Halted", timeout=60)["nodes"][0]["message"]
    assert not pod.exists()

    other = Config(api, "other", backends=ONLY_FAKE, nodeSelector={"no": "node"})
    wait_for(lambda: len(api.get(OUR_CLASSES)["items"][0]["metadata"]["ownerReferences"]) == 2)
    config.delete()
    wait_for(lambda: not api.get("/api/v1/nodes/node-1")["spec"].get("unschedulable"))
    wait_for(lambda: not release.agents(), "the garbage collector", timeout=90)
    assert len(api.get(OUR_CLASSES)["items"]) == 1
    other.delete()
    wait_for(lambda: not api.get(OUR_CLASSES)["items"], "the class to go with its last owner")
    api.delete(f"{IN_NAMESPACE}/pods?labelSelector=app.kubernetes.io/component=installer")


def test_tpu_limits_get_blocks_also_with_wiring_turned_off(node, release, installed):
    TpuHost(node.host_root, "v6e", 8)
    node.mirror_nodes()
    release.install(
        controller={**CONTROLLER, "wiring": {"enabled": False}},
        hostPaths={"root": str(node.host_root)},
    )
    run("kubectl", "rollout", "status", "-n", NAMESPACE, "deployment/polydra-controller")

    def chips_for(count):
        def created():
            with contextlib.suppress(ApiError):
                limits = {"resources": {"limits": {"google.com/tpu": count}}}
                return node.create_pod(containers=[limits])

        pod = wait_for(created, "the webhook to answer", timeout=90)
        return pod.wait_until_running().run("ls /dev/vfio").split()

    assert chips_for(1) == ["0", "vfio"]
    assert chips_for(4) == ["4", "5", "6", "7", "vfio"]


def test_the_webhook_answers_through_its_service_also_after_an_upgrade(node, release, installed):
    api = node.api

    def wired(job):
        def admitted():
            with contextlib.suppress(ApiError):
                return api.create(f"{PODS}?dryRun=All", pod_of(job))

        return env_of(wait_for(admitted, "the webhook to answer", timeout=90))

    try:
        job = indexed_job()
        job["spec"]["suspend"] = True
        job = api.create(JOBS, job)
        assert wired(job)["WORLD_SIZE"] == "3"

        profiles = {"own": {"env": [{"name": "PEERS", "value": "${hosts}"}]}}
        pools = {"enabled": True, "provider": "dry-run", "namespaces": ["default"]}
        release.apply(
            controller={**CONTROLLER, "wiring": {"profiles": profiles}, "node_pools": pools},
            backends=ONLY_FAKE,
        )
        job["spec"]["template"]["metadata"]["labels"]["polydra.dev/wiring"] = "own"
        assert wired(job) == {"PEERS": "train-0.peers,train-1.peers,train-2.peers"}

        run("kubectl", "apply", "-f", SOURCE / "packaging/examples/node-pools/job.yaml")
        told = "/api/v1/namespaces/default/events?fieldSelector=reason=NodePoolCreationStarted"
        (event,) = wait_for(lambda: api.get(told)["items"], "a pool to be planned", timeout=60)
        assert "2 x ct5p-hightpu-4t" in event["message"]
    finally:
        api.delete(f"{JOBS}?propagationPolicy=Background")
