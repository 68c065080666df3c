"""A rollout to the real node, with real pods, budgets and Jobs."""

import pytest
from harness.accelerator_config import CONFIGS, Config, install_crd
from harness.chart import Rendered, run
from harness.cluster import PODS, Pod, request
from harness.tt_host import TtHost
from harness.waiting import wait_for, wait_until_equal
from harness.wiring import TEMPLATES, apply, container

TT = "tenstorrent.com"
NODE = "/api/v1/nodes/node-1"
DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
VERSION = "/host/sys/module/tenstorrent/version"
# As when a module is loaded, its version changes and its device nodes are made anew.
LOAD = (
    f"echo $TARGET_VERSION >{VERSION}; "
    "for node in /host/dev/tenstorrent/[0-9]*; do cp -p $node /host/new; mv /host/new $node; done"
)


@pytest.fixture
def host(node, controllers):
    host = TtHost(node.host_root, count=2)
    node.mirror_nodes()
    node.install("tt")
    node.add_class(TT, f'device.driver == "{TT}"', extendedResourceName="example.com/tt")
    install_crd(node.api)
    with host.beating():
        node.serve(TT)
        yield host
    node.api.delete(CONFIGS)
    node.api.delete(BUDGETS)
    wait_for(lambda: not node.api.get(NODE)["spec"].get("unschedulable"))
    node.api.patch(NODE, {"metadata": {"labels": {"polydra.dev/host-managed-driver": None}}})


def roll_out(node, script, **policy):
    driver = {
        "version": "3.1.0",
        "image": "localhost/busybox:test",
        "command": ["sh", "-ec", script],
        "hostManagedIf": ["test", "-d", "/host/var/lib/dkms/tenstorrent"],
        "mounts": [
            {"hostPath": str(node.host_root), "mountPath": "/host"},
            {"hostPath": str(node.cdi_dir), "mountPath": "/cdi", "readOnly": True, "create": True},
        ],
    }
    rollout = {"backend": "tt", "driver": driver, "upgradePolicy": {"autoUpgrade": True, **policy}}
    return Config(node.api, "tt", runAgent=False, rollout=rollout)


def test_the_driver_is_replaced_once_its_pods_have_gone(node, host, controllers):
    claimant = node.create_pod(node.request_claim(request(driver=TT)))
    extended = node.create_pod(containers=[{"resources": {"limits": {"example.com/tt": 1}}}])
    bystander = node.create_pod()
    for pod in (claimant, extended, bystander):
        pod.wait_until_running()
    node.api.patch(
        f"/api/v1/namespaces/default/pods/{extended.name}", {"metadata": {"labels": {"a": "b"}}}
    )
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}}
    node.api.create(BUDGETS, {"metadata": {"name": "b"}, "spec": budget})
    controller = controllers.start(wait_for="rollouts")

    # As rmmod would, it fails while a chip is prepared.
    config = roll_out(node, f"! ls /cdi | grep . || exit 1; {LOAD}")
    wait_for(lambda: not claimant.exists(), timeout=60)
    kept = f"waiting for pod default/{extended.name} (kept by its disruption budget)"
    wait_until_equal(lambda: config.rollout["nodes"][0]["message"], kept)
    assert node.api.get(NODE)["spec"]["unschedulable"]
    assert node.attributes("tt-0", TT)["driverVersion"] == "2.9.1-pre"

    controller.kill()
    node.api.delete(BUDGETS)
    controllers.start()
    config.wait_for_rollout("Complete", upToDate=1, timeout=90)
    assert node.attributes("tt-0", TT)["driverVersion"] == "3.1.0"
    assert not node.api.get(NODE)["spec"].get("unschedulable")
    assert not extended.exists()
    assert "running" in bystander.container["state"]


def test_a_failed_installer_is_quoted_and_a_host_with_dkms_is_left_alone(node, host, controllers):
    controllers.start(wait_for="rollouts")
    config = roll_out(node, "echo no kernel headers; exit 7")
    (failed,) = config.wait_for_rollout("Halted", timeout=90)["nodes"]
    assert 'exit status 7, after "no kernel headers"' in failed["message"]
    config.delete()

    (node.host_root / "var/lib/dkms/tenstorrent").mkdir(parents=True)
    (skipped,) = roll_out(node, "exit 7").wait_for_rollout("Complete", timeout=90, skipped=1)[
        "nodes"
    ]
    assert skipped["state"] == "HostManaged"


@pytest.fixture
def rollout_policy(node, controllers):
    chart = Rendered(f"--namespace={controllers.namespace}", controller={"enabled": True})
    apply(*(one for one in chart.objects if one["metadata"]["name"] == "polydra-rollouts"))
    yield
    for path in (DAEMON_SETS, TEMPLATES):
        node.api.delete(path)
    run("kubectl", "delete", "validatingadmissionpolicybinding", "polydra-rollouts")


def daemon(api, name, **spec):
    """Returns a function that gives the pods of a new DaemonSet, which tolerates everything."""
    labels = {"app": name}
    spec = {"tolerations": [{"operator": "Exists"}], "terminationGracePeriodSeconds": 1, **spec}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container()], **spec}}
    body = {"selector": {"matchLabels": labels}, "template": template}
    api.create(DAEMON_SETS, {"metadata": {"name": name}, "spec": body})

    def pods():
        found = api.get(f"{PODS}?labelSelector=app={name}")["items"]
        return [Pod(api, one["metadata"]["name"]) for one in found]

    wait_for(pods)[0].wait_until_running()
    return pods


def test_an_installer_that_never_exits_has_the_node_to_itself_until_the_validation_has_passed(
    node, host, controllers, rollout_policy
):
    api, files = node.api, node.host_root
    devices = {"devices": {"requests": [request(driver=TT)]}}
    api.create(TEMPLATES, {"metadata": {"name": "chip"}, "spec": {"spec": devices}})
    holders = daemon(
        api,
        "holder",
        resourceClaims=[{"name": "chip", "resourceClaimTemplateName": "chip"}],
        containers=[container(resources={"claims": [{"name": "chip"}]})],
    )
    gate = {"key": "example.com/collect", "operator": "NotIn", "values": ["false"]}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [gate]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    collectors = daemon(api, "collector", affinity=affinity)
    (first_holder,) = holders()

    def step(script, **more):
        mounts = [{"hostPath": str(files), "mountPath": "/host"}]
        command = ["sh", "-ec", script]
        return {"image": "localhost/busybox:test", "command": command, "mounts": mounts, **more}

    install = f"test -e /host/headers || {{ echo no headers; exit 7; }}; {LOAD}; touch /done"
    rollout = {
        "backend": "tt",
        "driver": step(
            f"{install}; exec sleep inf", version="3.1.0", doneWhen=["test", "-e", "/done"]
        ),
        "drain": {
            "nodeLabels": {gate["key"]: "false"},
            "podSelectors": [{"matchLabels": {"app": "collector"}}],
        },
        "validation": step("ls /dev/tenstorrent >/host/validated", deviceClassName=TT),
        "tools": [step("echo $TARGET_VERSION >/host/tt-smi", name="tt-smi", version="5.2.0")],
        "upgradePolicy": {"autoUpgrade": True},
    }
    controllers.start("--rollouts-admission-policy=true", wait_for="rollouts")
    config = Config(api, "tt", runAgent=False, rollout=rollout)

    wait_for(lambda: 'exit status 7, after "no headers"' in str(config.rollout), timeout=90)
    assert not first_holder.exists()
    assert not collectors()
    (next_holder,) = wait_for(holders)
    wait_for(lambda: "cannot be claimed until" in next_holder.events())
    assert not node.specs()

    (files / "headers").touch()
    status = config.wait_for_rollout("Complete", upToDate=1, timeout=120)
    assert (files / "validated").read_text().split() == ["0", "1"]
    assert (files / "tt-smi").read_text() == "5.2.0\n"
    assert status["tools"][0]["upToDate"] == 1
    next_holder.wait_until_running()
    wait_for(collectors)[0].wait_until_running()
