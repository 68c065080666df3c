"""What packaging/gce/cluster and the GKE guide do to a project, with a stand-in for gcloud.

The VMs and the cluster only answer here. tests/e2e/chart/test_gce.py runs what happens on them.
"""

import pytest
from harness.gcloud import NETWORKS, PROJECT, RULES, SUBNETS, VMS
from harness.workstation import GCE_CLUSTER, Workstation, commands_of

TPU = f"{VMS}/us-east5-b/polydra-tpu"
CONTROL_PLANE = f"{VMS}/us-east5-b/polydra-control-plane"
ADMIN_RULE = f"{RULES}/global/polydra-admin"
FREE = {
    f"{NETWORKS}/global/polydra",
    f"{SUBNETS}/us-east5/polydra",
    f"{RULES}/global/polydra-internal",
    ADMIN_RULE,
}
EVERYTHING = {*FREE, TPU, CONTROL_PLANE}


@pytest.fixture
def user(root):
    user = Workstation(root)
    for name, text in {
        "docker": 'case $1 in image) echo amd64 ;; save) echo image >"$3" ;; esac',
        "ssh-session": """case $2 in *"token create"*)
            echo kubeadm join 10.10.0.3:6443 --token t --discovery-token-ca-cert-hash h ;; esac""",
        "kubectl": "echo a-slice",
        "helm": "",
        "sleep": "",
    }.items():
        user.programs.add_script(name, text)
    return user


def up(user, **variables):
    return user.run(GCE_CLUSTER, "up", "--yes", **variables)


def changes(user):
    """The calls that have changed the project since the last look."""
    calls = (call.partition(" --")[0] for call in user.take_calls())
    return [call for call in calls if {"create", "update", "start", "delete"} & set(call.split())]


def test_a_second_run_changes_nothing_and_the_teardown_leaves_nothing(user):
    first = user.run(GCE_CLUSTER, "up", stdin="y\n")
    assert first.returncode == 0
    assert "polydra-tpu: a ct6e-standard-4t VM" in first.stdout.partition("These cost money")[2]
    assert set(user.resources()) == EVERYTHING
    assert user.kubeconfig.stat().st_mode & 0o777 == 0o600
    user.take_calls()

    assert user.run(GCE_CLUSTER, "up").returncode == 0
    assert changes(user) == []

    for _ in range(2):
        assert user.run(GCE_CLUSTER, "down", ZONE="", ALLOW_FROM="").returncode == 0
        assert user.resources() == {}
    assert not user.kubeconfig.exists()


@pytest.mark.parametrize("answer", ["", "\n", "n\n"])
def test_nothing_is_made_until_the_cost_is_agreed_to(user, answer):
    done = user.run(GCE_CLUSTER, "up", stdin=answer)
    assert done.returncode == 1
    assert "Nothing was made" in done.stderr
    assert changes(user) == []


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"PROJECT": ""}, "PROJECT is not set"),
        ({"PROJECT": "another"}, "another was not found"),
        ({"ZONE": "us-east5"}, "ZONE is 'us-east5'"),
        ({"ZONE": "us-central2-b"}, "machine type ct6e-standard-4t in us-central2-b"),
        ({"ALLOW_FROM": ""}, "ALLOW_FROM is ''"),
        ({"CLUSTER": "My cluster"}, "CLUSTER is 'My cluster'"),
        ({"KUBERNETES_VERSION": "1.34"}, "a full version"),
        ({"KUBERNETES_VERSION": "1.33.5"}, "from 1.34.0 on"),
        ({"CONTAINER_TOOL": "cat"}, "Set CONTAINER_TOOL to docker or podman"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_made(user, variables, message):
    done = up(user, **variables)
    assert done.returncode == 1
    assert message in done.stderr
    assert changes(user) == []


@pytest.mark.parametrize(
    ("docker", "message"), [("exit 1", "make image-build"), ("echo arm64", "is for arm64")]
)
def test_an_image_that_cannot_run_there_is_refused_before_anything_is_made(user, docker, message):
    user.programs.add_script("docker", docker)
    assert message in up(user).stderr
    assert user.take_calls() == []


@pytest.mark.parametrize("arguments", [[], ["delete"], ["down", "--help"]])
def test_an_unknown_command_prints_the_usage(user, arguments):
    done = user.run(GCE_CLUSTER, *arguments)
    assert done.returncode == 2
    assert "cluster down" in done.stderr
    assert user.take_calls() == []


@pytest.mark.parametrize(
    "call",
    [
        "networks create",
        "subnets create",
        "create polydra-admin",
        "create polydra-tpu",
        "create polydra-control-plane",
        "-- init",
    ],
)
@pytest.mark.parametrize("then", ["up", "down"])
def test_a_run_that_lost_an_answer_can_be_finished_or_torn_down(user, call, then):
    user.fail_once(call, "after")
    done = up(user)
    assert done.returncode != 0
    assert f"PROJECT={PROJECT} CLUSTER=polydra {GCE_CLUSTER} down" in done.stderr
    assert user.resources()

    assert (up(user) if then == "up" else user.run(GCE_CLUSTER, "down")).returncode == 0
    assert set(user.resources()) == (EVERYTHING if then == "up" else set())


def test_a_zone_without_tpus_leaves_no_cost_and_another_can_be_tried(user):
    user.fail_once("create polydra-tpu")
    assert up(user).returncode == 1
    assert set(user.resources()) == FREE
    assert "with the region us-east5, not europe-west4" in up(user, ZONE="europe-west4-a").stderr
    assert up(user, ZONE="us-east5-c", TPU_VM_FLAGS="--provisioning-model=SPOT").returncode == 0
    flags = user.resources()[f"{VMS}/us-east5-c/polydra-tpu"]["flags"]
    assert flags["provisioning-model"] == "SPOT"

    user.take_calls()
    assert "with the zone us-east5-c, not us-east5-b" in up(user).stderr
    other_type = up(user, ZONE="us-east5-c", TPU_MACHINE_TYPE="ct6e-standard-8t")
    assert "with the machineType ct6e-standard-4t" in other_type.stderr
    assert changes(user) == []
    assert user.run(GCE_CLUSTER, "down").returncode == 0
    assert user.resources() == {}


def test_a_stopped_vm_is_started_and_a_new_address_is_let_in(user):
    assert up(user).returncode == 0
    with user.cloud() as cloud:
        cloud["resources"][TPU]["status"] = "TERMINATED"
        cloud["client_address"] = "192.0.2.9"
    user.take_calls()
    user.fail_once("--command=true")  # A VM that has just started does not answer at once.

    assert "Nothing was made" in user.run(GCE_CLUSTER, "up", ALLOW_FROM="192.0.2.0/24").stderr
    assert up(user, ALLOW_FROM="192.0.2.0/24").returncode == 0
    assert changes(user) == [f"{RULES} update polydra-admin", f"{VMS} start polydra-tpu"]
    assert user.resources()[ADMIN_RULE]["sourceRanges"] == ["192.0.2.0/24"]


def test_a_wrong_address_is_named_as_a_cause_when_ssh_never_answers(user):
    assert "ALLOW_FROM has this machine's" in up(user, ALLOW_FROM="192.0.2.1/32").stderr


def test_an_agent_that_finds_no_tpus_fails_the_run(user):
    user.programs.add_script("kubectl", "")
    done = up(user)
    assert done.returncode == 1
    assert "polydra doctor" in done.stderr


def test_what_others_made_is_neither_used_nor_deleted(user):
    assert user.gcloud("compute networks create polydra --subnet-mode=custom").returncode == 0
    assert "a resource polydra that this script did not make" in up(user).stderr
    assert up(user, CLUSTER="polydra-2").returncode == 0
    theirs = user.resources()
    assert up(user, CLUSTER="poly").returncode == 0

    for cluster in ("poly", "polydra"):
        assert user.run(GCE_CLUSTER, "down", CLUSTER=cluster).returncode == 0
    assert user.resources() == theirs


def test_a_network_that_others_use_stays_and_the_teardown_says_so(user):
    assert up(user).returncode == 0
    user.gcloud("compute firewall-rules create theirs --network=polydra --allow=tcp:80")
    done = user.run(GCE_CLUSTER, "down")
    assert done.returncode == 1
    assert "These may be left: the network;" in done.stderr
    assert set(user.resources()) == {f"{NETWORKS}/global/polydra", f"{RULES}/global/theirs"}

    user.gcloud("compute firewall-rules delete theirs")
    assert user.run(GCE_CLUSTER, "down").returncode == 0
    assert user.resources() == {}


def test_a_teardown_that_may_have_missed_a_vm_fails_and_goes_on_with_the_rest(user):
    assert up(user).returncode == 0
    with user.cloud() as cloud:
        cloud["silent_zone"] = "us-east5-b"
    assert "VMs, which still COST MONEY" in user.run(GCE_CLUSTER, "down").stderr
    with user.cloud() as cloud:
        del cloud["silent_zone"]

    user.fail_once("delete polydra-tpu")
    assert "VMs, which still COST MONEY" in user.run(GCE_CLUSTER, "down").stderr
    assert TPU in user.resources()
    assert CONTROL_PLANE not in user.resources()
    assert user.kubeconfig.exists()
    assert user.run(GCE_CLUSTER, "down").returncode == 0
    assert user.resources() == {}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compute networks create other --subnet-mod=custom", "unrecognized arguments"),
        ("compute networks create one", "already exists"),
        ("compute networks delete other", "was not found"),
        ("compute networks delete one", "already being used"),
        ("compute networks subnets delete one", "--region must be specified"),
    ],
)
def test_the_stand_in_refuses_what_gcloud_would(user, line, message):
    user.gcloud("compute networks create one")
    user.gcloud("compute firewall-rules create one --network=one --allow=tcp:22")
    assert message in user.gcloud(line).stderr


def test_the_gke_guide_deletes_all_that_it_makes(user):
    user.programs.add_script("make", "")
    with user.cloud() as cloud:
        cloud["services"] = []
    settings = commands_of("gke.md", "Before you start")
    steps = commands_of("gke.md", "The cluster", "The image", "Polydra")
    assert user.run("bash", "-euc", settings + steps).returncode == 0
    assert set(user.resources()) == {
        "container clusters/us-east5-b/polydra",
        "container node-pools/us-east5-b/tpu",
        "artifacts repositories/us-east5/polydra",
    }
    assert user.run("bash", "-euc", settings + commands_of("gke.md", "Teardown")).returncode == 0
    assert user.resources() == {}
