"""The plugin's flags, completion and way to the agents, `doctor`, and both `bundle` commands."""

import json
import os
import pty
import re
import subprocess
import uuid

import pytest
from harness.api import CLAIMS, SLICES
from harness.build import BUILD, POLYDRA
from harness.bundle import Bundle
from harness.commands import Findings, listed, on_terminal
from harness.furiosa_host import FuriosaHost
from harness.kubectl_plugin import PLUGIN, kubectl_polydra
from harness.kubelet import Claim, Refused
from harness.node import FAKE, opaque
from harness.program import clean_environment
from harness.tt_host import TtHost
from harness.waiting import wait_for

RBAC = "/apis/rbac.authorization.k8s.io/v1"
STATE = {"name": "state", "hostPath": {"path": "/var/lib/polydra"}}


@pytest.fixture
def namespace(node):
    name = f"team-{uuid.uuid4().hex[:8]}"
    node.api.create("/api/v1/namespaces", {"metadata": {"name": name}})
    account = {"metadata": {"name": "default"}}
    node.api.create(f"/api/v1/namespaces/{name}/serviceaccounts", account)
    set_ready(node, "True")
    return name


def set_ready(node, status):
    conditions = [{"type": "Ready", "status": status}]
    node.api.patch(f"/api/v1/nodes/{node.name}/status", {"status": {"conditions": conditions}})


def agent_pod(node, namespace, name, state, volume=STATE):
    pods = f"/api/v1/namespaces/{namespace}/pods"
    metadata = {
        "name": name,
        "labels": {"app.kubernetes.io/component": "agent"},
        "annotations": {"polydra.dev/config": 'mode = "dra"\n'},
    }
    container = {"name": "agent", "image": "none"}
    variables = [{"name": "HTTPS_PROXY", "value": "http://ana:bilby@127.0.0.1:1"}]
    spec = {
        "nodeName": node.name,
        "containers": [{**container, "env": variables}],
        "volumes": [volume],
    }
    node.api.create(pods, {"metadata": metadata, "spec": spec})
    status = {**container, "imageID": "", "ready": False, "restartCount": 0, "state": state}
    node.api.patch(f"{pods}/{name}/status", {"status": {"containerStatuses": [status]}})


def program(node, name, script):
    """Returns a PATH that starts with it."""
    path = node.root / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return f"{path.parent}:{os.environ['PATH']}"


def kubectl_exec(node, before=""):
    """With no kubelet here, this stands in for kubectl. The chart's tests use the real one."""
    return program(
        node,
        "kubectl",
        f"""echo "$@" >>{node.root}/execs
        while [ "$1" != polydra ]; do shift; done; shift
        {before}
        {POLYDRA} "$@" --config {node.write_config()} && exit
        echo "command terminated with exit code 1" >&2; exit 1""",
    )


@pytest.fixture
def kubeconfigs(node, server, namespace):
    """Two files with one missing between them. The current context has a token that is refused."""

    def named(kind, **entries):
        return {f"{kind}s": [{"name": name, kind: value} for name, value in entries.items()]}

    cluster = {"server": server.url, "certificate-authority": str(server.authority.certificate)}
    answer = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": "%s"},
    }

    def login(script, mode):
        command = {
            "command": "sh",
            "args": ["-c", f"{script}; printf '{json.dumps(answer)}' $token"],
        }
        return {"exec": {**command, "apiVersion": answer["apiVersion"], "interactiveMode": mode}}

    first = {
        "current-context": "expired",
        **named(
            "context",
            expired={"cluster": "real", "user": "expired"},
            work={"cluster": "real", "user": "plugin", "namespace": namespace},
        ),
    }
    second = {
        "current-context": "work",
        **named("cluster", real=cluster),
        **named(
            "user",
            expired={"token": "expired"},
            plugin=login(f"token={server.token}", "Never"),
            asking=login("read token", "Always"),
            deputy={"token": server.token, "as": "tenant"},
        ),
    }
    for name, content in (("first", first), ("second", second)):
        (node.root / name).write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **content}))
    return ":".join(str(node.root / name) for name in ("first", "absent", "second"))


def test_the_cluster_and_the_user_are_chosen_as_kubectl_does(node, server, kubeconfigs):
    def doctor(*flags, kubeconfig=kubeconfigs, **environment):
        return kubectl_polydra(kubeconfig, *flags, "doctor", "--node", node.name, **environment)

    assert re.search("answered 401 .*log in", doctor().stderr)
    assert "the Node is Ready" in doctor("--context", "work").stdout
    assert "the Node is Ready" in doctor("--user=plugin", "--cluster=real").stdout
    assert "the Node is Ready" in doctor("--kubeconfig", node.api.kubeconfig).stdout
    assert 'no context named "wrok"; the nearest is "work"' in doctor("--context=wrok").stderr
    assert "you may not list pods" in doctor("--context=work", "--as=tenant").stderr
    assert "you may not list pods" in doctor("--user=deputy").stderr
    assert doctor("--user=deputy", "--as-group=a", "--as-group", "system:masters").returncode == 0

    home = {"kubeconfig": "", "HOME": str(node.root)}
    assert f"no kubeconfig at {node.root}/.kube/config; name one" in doctor(**home).stderr
    (node.root / ".kube").mkdir()
    (node.root / ".kube/config").symlink_to(node.api.kubeconfig)
    assert doctor(**home).returncode == 0

    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{server.token}\n".encode())
    command = [PLUGIN, "doctor", "--node", node.name, "--user=asking"]
    environment = clean_environment({"KUBECONFIG": kubeconfigs})
    asked = subprocess.run(command, env=environment, stdin=terminal, timeout=60, check=False)
    for end in (keyboard, terminal):
        os.close(end)
    assert asked.returncode == 0


@pytest.mark.skipif(os.getuid() != 0, reason="needs root for a mount namespace")
def test_in_a_pod_its_credentials_and_namespace_are_used(node, server, namespace):
    agent_pod(node, namespace, "neighbour", {"running": {}})
    script = f"""mount -t tmpfs tmpfs /var/run && cd /var/run
        mkdir -p secrets/kubernetes.io/serviceaccount && cd secrets/kubernetes.io/serviceaccount
        cp {server.authority.certificate} ca.crt; echo {server.token} >token
        echo {namespace} >namespace
        exec {PLUGIN} __complete --context= why ''"""
    host, port = node.api.address.split(":")
    environment = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    command = ["unshare", "--mount", "sh", "-ec", script]
    answer = subprocess.check_output(command, env=clean_environment(environment), text=True)
    assert answer.split() == ["neighbour", ":4"]


def test_a_wrong_command_line_gives_2_and_help_needs_no_cluster(root):
    for words, complaint in {
        ("docter",): 'unknown command "docter"; the nearest is doctor',
        ("doctor", "--contxt=a"): 'unknown flag "--contxt"; the nearest is --context',
        ("doctor", "node-1"): 'unexpected argument "node-1"',
        ("doctor", "-o=yaml"): "yaml not in {text,json}",
        ("doctor", "--request-timeout=soon"): "must be a time such as 30s",
        ("bundle",): "NODE is required; see 'kubectl polydra bundle --help'",
        (): "name one of the commands",
    }.items():
        result = kubectl_polydra(root / "absent", *words)
        assert (result.returncode, complaint in result.stderr) == (2, True), words
    versions = {kubectl_polydra(root / "absent", word).stdout for word in ("version", "--version")}
    assert versions == {"kubectl-" + subprocess.check_output([POLYDRA, "version"], text=True)}
    assert "Usage: kubectl polydra doctor" in kubectl_polydra(root, "help", "doctor").stdout


def test_kubectl_runs_the_plugin_and_completes_its_words(node, kubelet, namespace, kubeconfigs):
    agent_pod(node, namespace, "trainer", {"running": {}})
    path = f"{BUILD}/bin:{os.environ['PATH']}"
    environment = clean_environment(
        {"KUBECONFIG": kubeconfigs, "PATH": path, "HOME": str(node.root)}
    )

    def kubectl(*words):
        return subprocess.check_output(
            ["kubectl", *words], env=environment, cwd=node.root, text=True
        )

    def complete(*words):
        return [
            line.split("\t")[0] for line in kubectl("__complete", "polydra", *words).splitlines()
        ]

    kubectl("polydra", "bundle", node.name, "--context=work", "-f", "report.tgz")
    assert Bundle(node.root / "report.tgz").json("cluster/node.json")["name"] == node.name
    assert complete("doc") == ["doctor", ":4"]
    assert complete("doctor", "--n") == ["--namespace", "--node", ":4"]
    assert complete("doctor", "-o", "") == ["json", "text", ":4"]
    assert complete("doctor", "--context=") == ["expired", "work", ":4"]
    assert complete("bundle", node.name, "-f", "") == [":0"]
    assert complete("--context", "work", "-n", namespace[:-1]) == [namespace, ":4"]
    assert complete("bundle", "--context=work", node.name[:-1]) == [node.name, ":4"]
    assert complete("bundle", "") == [":4"], "the server refuses the current context"
    assert complete("--context=work", "why", "") == ["trainer", ":4"]
    chips = [f"chip-{number}" for number in range(4)]
    assert complete("--context=work", "drain", node.name, "--reason", "x", "") == [*chips, ":4"]


def test_doctor_asks_the_running_agent_or_says_why_it_cannot(node, kubelet, namespace, kubeconfigs):
    def doctor(*flags, **environment):
        words = ("doctor", "--context=work", "--node", node.name, "-o", "json", *flags)
        return Findings(kubectl_polydra(kubeconfigs, *words, **environment))

    node.tell_chip("chip-1", "unhealthy")
    node.command("devices", "cordon", "chip-2", "--reason", "RMA 4711")
    wait_for(lambda: len(node.taints()) == 2)
    agent_pod(node, namespace, "impostor", {"running": {}}, {"name": "state", "emptyDir": {}})
    from_api = doctor(PATH=kubectl_exec(node))
    assert re.match(
        "skipped: .*systemd service.*what the API knows.*sudo polydra doctor",
        from_api.text("agent"),
    )
    assert re.match(
        f"failed: .*chip-1 of {FAKE} is unhealthy.*\nwarning: .*chip-2.*RMA 4711",
        from_api.text("devices"),
    )

    agent_pod(node, namespace, "crashing", {"waiting": {"reason": "CrashLoopBackOff"}})
    assert re.match("failed: .*crashing is not running .CrashLoopBackOff", doctor().text("agent"))

    agent_pod(node, namespace, "agent", {"running": {}})
    from_agent = doctor("--as=ana", "--as-group=system:masters", PATH=kubectl_exec(node))
    assert from_agent.checks("failed") == {"devices"} and "backends" in from_agent.checks("ok")
    assert (node.root / "execs").read_text().split() == [
        *("exec", "--context=work", "--as=ana", "--as-group=system:masters"),
        *(
            f"--namespace={namespace}",
            "--container=agent",
            "agent",
            "--",
            "polydra",
            "doctor",
            "-o",
            "json",
        ),
    ]
    for before, cause in {
        "echo no route >&2; exit 1": "kubectl exec failed: no route",
        '[ "$1" = --version ] && exit; echo no luck >&2; exit 1': "printed no findings: no luck",
        "exit 2": "the agent is too old",
        "echo '{'; exit 1": "the output of doctor",
    }.items():
        assert cause in doctor(PATH=kubectl_exec(node, before)).text("agent")
    hanging = doctor("--request-timeout=3s", PATH=kubectl_exec(node, "exec sleep 100"))
    assert "kubectl did not end in time" in hanging.text("agent")

    role = {
        "metadata": {"name": "reader"},
        "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}],
    }
    node.api.create(f"{RBAC}/namespaces/{namespace}/roles", role)
    binding = {
        "metadata": {"name": "reader"},
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "User", "name": "reader"}],
    }
    node.api.create(f"{RBAC}/namespaces/{namespace}/rolebindings", binding)
    allowed = {"verb": "list", "resource": "pods", "namespace": namespace}
    node.api.wait_until_allowed("reader", resourceAttributes=allowed)
    assert "you may not create pods/exec" in doctor("--as=reader").text("agent")

    set_ready(node, "Unknown")
    silent = doctor()
    assert "node" in silent.checks("failed") and "stopped reporting" in silent.text("agent")


def test_a_bundle_has_the_hardware_and_no_tenant(node, namespace):
    host = TtHost(node.host_root, count=1)
    host.write(f"{host.pci_dir(0)}/aer_dev_fatal", "DLP 3", "TOTAL_ERR_FATAL 3")
    for name in ("resource0", "rom", "vpd"):
        os.mkfifo(host.path(f"{host.pci_dir(0)}/{name}"))  # Opening one would hang.
    cards = FuriosaHost(node.host_root, count=1)
    node.install("tt")
    node.install("furiosa", health_interval_ms=100)
    node.install("fake", chips=2)
    node.start().wait_until_ready()
    kubelet = node.kubelet()
    cards.kill(0)
    wait_for(lambda: node.taints("npu.furiosa.ai"))
    pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
    nic = {"driver": "nic.example.com", "nodeName": node.name, "pool": pool}
    node.api.create(SLICES, {"metadata": {"name": node.name}, "spec": nic})

    def claim_of(name, note):
        request = {"name": "chips", "exactly": {"deviceClassName": "any"}}
        claims = CLAIMS.replace("default", namespace)
        made = node.api.create(
            claims,
            {"metadata": {"name": f"{name}-claim"}, "spec": {"devices": {"requests": [request]}}},
        )
        result = {"request": "chips", "driver": FAKE, "pool": node.name, "device": "chip-0"}
        status = {
            "allocation": {"devices": {"results": [result], "config": [opaque({"note": note})]}},
            "reservedFor": [
                {"resource": "pods", "name": f"{name}-pod", "uid": made["metadata"]["uid"]}
            ],
        }
        node.api.patch(f"{claims}/{name}-claim/status", {"status": status})
        return Claim(made["metadata"]["uid"], f"{name}-claim", namespace)

    gone, refused, held = (
        claim_of("quokka", "a"),
        claim_of("numbat", 8675309),
        claim_of("wombat", "dingo"),
    )
    kubelet.prepare(gone)
    kubelet.unprepare(gone)
    with pytest.raises(Refused, match="8675309"):
        kubelet.prepare(refused)
    kubelet.prepare(held)
    node.command(
        "devices", "cordon", "chip-1", "--reason", "RMA 4711, ask echidna", SUDO_USER="potoroo"
    )
    wait_for(lambda: "potoroo" in str(node.events()) and "potoroo" in str(node.slices()))
    labels = {
        "team": "platypus",
        "tenstorrent.com/owner": "platypus",
        "polydra.dev/fake.count": "2",
    }
    node.api.patch(f"/api/v1/nodes/{node.name}", {"metadata": {"labels": labels}})
    private = [namespace, gone.uid, refused.uid, held.uid, "8675309"]
    private += ["quokka", "numbat", "wombat", "dingo", "echidna", "potoroo", "platypus", "bilby"]
    archive = node.root / "report.tgz"

    def check_node_part(bundle):
        assert bundle.lines_with(*private) == []
        pci = bundle.json("node/sysfs.json")[host.address(0)]
        assert (pci["vendor"], pci["driver"], pci["current_link_speed"]) == (
            "0x1e52",
            "tenstorrent",
            "32.0 GT/s PCIe",
        )
        assert host.path(f"{host.pci_dir(0)}/config").exists() and "config" not in pci
        assert pci["aer_dev_fatal"] == ["DLP 3", "TOTAL_ERR_FATAL 3"]
        real = {one["name"]: one for one in listed(node.command("devices", "-o", "json"))}
        devices = {one["name"]: one for one in bundle.json("node/devices.json")}
        for field in ("hardware_id", "attributes", "firmware_version", "driver"):
            assert devices["tt-0"][field] == real["tt-0"][field]
        assert "device_state is 1, not 0" in devices["npu0"]["reason"]
        assert devices["npu0"]["reason"] == real["npu0"]["reason"]
        return devices

    journal = program(node, "journalctl", f"cat {node.root}/agent-0.log")
    variables = {"PATH": journal, "POLYDRA_TIMEOUTS_CALL_SECONDS": "77"}
    assert node.command("bundle", "-f", str(archive), **variables).returncode == 0
    on_node = Bundle(archive)
    holder = next(
        one for one in check_node_part(on_node)["chip-0"]["holders"] if not one["stranded"]
    )
    claim = f"{holder['namespace']}/{holder['claim']}"
    prepared = rf"prepared claim {claim} \(<uid-\d>\): chip-0 for pod {holder['pod']}\n"
    assert re.search(prepared, on_node.files["logs/journal.log"])
    settings = on_node.json("node/config.json")["settings"]
    assert (
        settings["backends.fake.chips"]["value"],
        settings["timeouts.call_seconds"]["value"],
    ) == ("2", "***")
    assert "is not written to a terminal" in on_terminal("bundle", "--config", node.write_config())

    def from_plugin():
        result = kubectl_polydra(
            node.api.kubeconfig, "bundle", node.name, "-f", archive, PATH=kubectl_exec(node)
        )
        assert result.returncode == 0
        return Bundle(archive)

    from_api = from_plugin()
    assert from_api.lines_with(*private) == []
    drivers = {one["spec"]["driver"] for one in from_api.json("cluster/slices.json")}
    assert drivers == {FAKE, "tenstorrent.com", "npu.furiosa.ai"}
    assert "only what the API knows" in from_api.files["README"]
    assert set(from_api.json("cluster/node.json")["labels"].values()) > {"2"}

    agent_pod(node, namespace, "agent", {"running": {}})
    whole = from_plugin()
    user = check_node_part(whole)["chip-1"]["cordon"]["by"]
    assert f"cordoned by {user} at" in whole.files["cluster/events.json"]
    assert f'"by": "{user}"' in whole.files["cluster/slices.json"]
