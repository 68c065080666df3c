"""What each kind of pod is given or told. The webhook decides by the same code."""

import json

import pytest
import yaml
from harness.controller import run_controller_command
from harness.wiring import (
    EXAMPLES,
    INDEX,
    LABEL,
    container,
    example,
    indexed_job,
    job_set,
    jobs_of,
    pod_of,
)

TOPOLOGY = "cloud.google.com/gke-tpu-topology"
TORCH = {"RANK": "1", "WORLD_SIZE": "3", "MASTER_ADDR": "train-0.peers", "MASTER_PORT": "29500"}
JOB = indexed_job()
POD = pod_of(JOB)


def run(*documents, flags=()):
    text = documents[0] if isinstance(documents[0], str) else yaml.safe_dump_all(documents)
    return run_controller_command("explain", "-", *flags, stdin=text)


def explain(*documents, flags=()):
    done = run(*documents, flags=flags)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def failure(*documents, flags=()):
    done = run(*documents, flags=flags)
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


def wired(job, *others, index=1, flags=()):
    return explain(pod_of(job, index), *others, job, flags=flags)


def notes(answer):
    return "\n".join(answer["notes"])


def chips(count):
    return {"limits": {"google.com/tpu": count}}


def annotated(job, **annotations):
    marks = {f"{LABEL}-{key}": value for key, value in annotations.items()}
    job["spec"]["template"]["metadata"]["annotations"] = marks
    return job


def test_the_example_needs_no_flag_and_no_cluster():
    done = run_controller_command("explain", EXAMPLES / "pod-to-explain.yaml")
    answer = json.loads(done.stdout)
    env = {"RANK": "2", "WORLD_SIZE": "4", "MASTER_ADDR": "train-0.train", "MASTER_PORT": "1234"}
    assert (answer["env"], answer["containers"], answer["nodePool"]) == (env, {"main": env}, None)
    assert "keeps its own MASTER_PORT" in notes(answer)


def test_a_pod_without_the_label_gets_nothing():
    answer = explain({"kind": "Pod", "spec": {"containers": [container()]}})
    assert (answer["env"], answer["containers"]) == ({}, {})
    assert LABEL in notes(answer)


def test_own_values_are_kept_and_env_from_is_explained():
    source = {"fieldRef": {"fieldPath": "metadata.name"}}
    env = [{"name": "RANK", "valueFrom": source}, {"name": "WORLD_SIZE"}]
    main = container(env=env, envFrom=[{"configMapRef": {"name": "c"}}])
    answer = wired(indexed_job(containers=[main, container("other")]))
    assert answer["env"] == {**TORCH, "RANK": {"valueFrom": source}, "WORLD_SIZE": ""}
    assert answer["containers"]["other"] == TORCH
    assert "wins over envFrom for MASTER_ADDR, MASTER_PORT" in notes(answer)

    job = indexed_job(containers=[container("other"), main])
    answer = wired(annotated(job, omit="MASTER_ADDR, MASTER_PORT", containers="main"))
    assert list(answer["containers"]) == ["main"]
    assert list(answer["env"]) == ["RANK", "WORLD_SIZE"]
    assert "envFrom" not in notes(answer)


def test_one_pod_needs_no_subdomain_and_the_hosts_network_needs_a_dns_policy():
    assert wired(indexed_job(size=1, subdomain=""), index=0)["env"]["MASTER_ADDR"] == "train-0"
    assert "dnsPolicy" in notes(wired(indexed_job(hostNetwork=True)))
    job = indexed_job(hostNetwork=True, dnsPolicy="ClusterFirstWithHostNet")
    assert "dnsPolicy" not in notes(wired(job))


@pytest.mark.parametrize("coordinator", [None, ("b", 1, 0), ("driver", 0, 0)])
def test_a_job_sets_ranks_are_distinct_and_the_coordinator_is_first(coordinator, root):
    (root / "torch.yaml").write_text(
        "env: [{name: R, value: '${rank} ${world_size} ${host} ${coordinator} ${hosts}'}]"
    )
    owner = job_set(
        a=(1, indexed_job(size=1)), driver=(1, indexed_job("tpu", 1)), b=(2, indexed_job(size=2))
    )
    owner["spec"]["network"] = {"subdomain": "net"}
    hosts = [f"set-{one}.net" for one in ("a-0-0", "b-0-0", "b-0-1", "b-1-0", "b-1-1")]
    leader = hosts[0]
    if coordinator:
        keys = ("replicatedJob", "jobIndex", "podIndex")
        owner["spec"]["coordinator"] = dict(zip(keys, coordinator, strict=True))
        leader = "set-{}-{}-{}.net".format(*coordinator)
        hosts.sort(key=lambda host: host != leader)
    said = [
        wired(job, owner, index=index, flags=[f"--wiring-profile-dir={root}"])["env"]["R"]
        for job in jobs_of(owner)
        if "driver" not in job["metadata"]["name"]
        for index in range(job["spec"]["completions"])
    ]
    expected = [f"{rank} 5 {host} {leader} {','.join(hosts)}" for rank, host in enumerate(hosts)]
    assert sorted(said) == expected


def test_labels_suffice_for_one_replicated_job_and_a_job_set_can_stand_in_for_the_job():
    owner = job_set(w=(2, indexed_job()))
    job = jobs_of(owner)[1]
    env = {**TORCH, "RANK": "4", "WORLD_SIZE": "6", "MASTER_ADDR": "set-w-0-0.set"}
    assert wired(job)["env"] == explain(pod_of(job), owner)["env"] == env
    metadata = {"name": "set-w-1-1-abcde", "labels": {LABEL: "torch", INDEX: 1}}
    bare = {"kind": "Pod", "metadata": metadata, "spec": {"containers": [container()]}}
    assert explain(bare, owner)["env"] == env
    several = jobs_of(job_set(w=(2, indexed_job()), x=(1, indexed_job())))[0]
    assert 'the JobSet "set" is not in the file' in failure(pod_of(several), several)


def test_only_containers_with_tpus_are_wired():
    claims = [{"name": "tpu", "resourceClaimName": "mixed"}]
    requests = [
        {"name": "nic", "exactly": {"deviceClassName": "nic.example.com"}},
        {"name": "chips", "firstAvailable": [{"name": "a", "deviceClassName": "ours"}]},
    ]
    claim = {"kind": "ResourceClaim", "metadata": {"name": "mixed"}}
    claim["spec"] = {"devices": {"requests": requests}}
    omit = {"opaque": {"driver": "tpu.google.com", "parameters": {"omit_env": ["TPU_WORKER_*"]}}}
    ours = {"kind": "DeviceClass", "metadata": {"name": "ours"}}
    ours["spec"] = {"selectors": [{"cel": {"expression": "device.driver == 'tpu.google.com'"}}]}
    nic = {"kind": "DeviceClass", "metadata": {"name": "nic.example.com"}}
    nic["spec"] = {"selectors": [{"cel": {"expression": "!(device.driver == 'tpu.google.com')"}}]}
    containers = [
        container("logs", resources=chips(0)),
        container("net", resources={"claims": [{"name": "tpu", "request": "nic"}]}),
        container("work", resources={"claims": [{"name": "tpu"}]}),
    ]
    job = indexed_job("tpu", 2, containers=containers, resourceClaims=claims)
    answer = wired(job, ours, nic, claim)
    env = {"TPU_WORKER_ID": "1", "TPU_WORKER_HOSTNAMES": "train-0.peers,train-1.peers"}
    assert (answer["env"], answer["containers"]) == (env, {"work": env})
    assert "omit_env" in notes(answer)
    ours["spec"]["config"] = [omit]
    assert "omit_env" not in notes(wired(job, ours, claim))


def test_on_tpu7x_each_container_is_a_worker():
    job = indexed_job(
        "tpu",
        2,
        nodeSelector={"cloud.google.com/gke-tpu-accelerator": "tpu7x", TOPOLOGY: "2x2x2"},
        containers=[container("a", resources=chips(2)), container("logs")],
        initContainers=[
            container("check", resources=chips(2)),
            container("b", resources=chips(2), restartPolicy="Always"),
        ],
    )
    answer = wired(jobs_of(job_set(s=(3, job)))[2])
    hosts = ["set-s-2-0.set", "set-s-2-1.set"]
    assert answer["containers"]["b"] == {
        "TPU_WORKER_ID": "3",
        "TPU_WORKER_HOSTNAMES": ",".join(hosts),
        "TPU_PROCESS_ADDRESSES": ",".join(f"{h}:{port}" for h in hosts for port in (8471, 8472)),
        "TPU_PROCESS_PORT": "8472",
        "MEGASCALE_NUM_SLICES": "3",
        "MEGASCALE_SLICE_ID": "2",
        "MEGASCALE_COORDINATOR_ADDRESS": "set-s-0-0.set:8081",
        "MEGASCALE_PORT": "8082",
    }
    assert (answer["env"]["TPU_WORKER_ID"], answer["env"]["TPU_PROCESS_PORT"]) == ("2", "8471")
    assert answer["containers"]["check"] == answer["containers"]["a"]
    assert "topology takes" not in notes(answer)


def test_a_label_of_ones_own_does_not_make_a_tpu7x():
    job = indexed_job("tpu", nodeSelector={"pool-of": "tpu7x-against-v5p"})
    assert set(wired(job)["env"]) == {"TPU_WORKER_ID", "TPU_WORKER_HOSTNAMES"}


@pytest.mark.parametrize(("operator", "expected"), [("==", True), ("!=", False)])
def test_tpu7x_is_known_by_a_claims_selector_or_by_affinity(operator, expected):
    (template,), (_, job) = example("tpu-claim"), example("tpu-job")
    spec = job["spec"]["template"]["spec"]
    del spec["nodeSelector"]
    term = {"key": "tpu.google.com/accelerator", "values": ["tpu7x"]}
    terms = [{"matchExpressions": [{**term, "operator": "In" if expected else "NotIn"}]}]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    spec["affinity"] = {"nodeAffinity": required}
    assert ("TPU_PROCESS_PORT" in wired(job, template)["env"]) == expected
    del spec["affinity"]
    cel = {"expression": f'device.attributes["tpu.google.com"].tpuGen {operator} "tpu7x"'}
    template["spec"]["spec"]["devices"]["requests"][0]["exactly"]["selectors"] = [{"cel": cel}]
    assert ("TPU_PROCESS_PORT" in wired(job, template)["env"]) == expected


@pytest.mark.parametrize(
    ("topology", "count", "hosts"),
    [("4x4", 4, 4), ("2x4", 8, 1), ("2x4", 4, 2), ("2x2x2", 0, 2), ("1x1", 0, 1), ("2x4", 0, None)],
)
def test_the_topology_stands_in_for_the_job_where_it_is_unambiguous(topology, count, hosts):
    containers = [container(resources=chips(count))]
    job = indexed_job("tpu", nodeSelector={TOPOLOGY: topology}, containers=containers)
    if hosts is None:
        assert "which has the size, is not in the file" in failure(pod_of(job, 0))
    else:
        assert explain(pod_of(job, 0))["env"]["TPU_WORKER_HOSTNAMES"].count(",") + 1 == hosts
        assert f"takes {hosts} such pods, but its Job has 3" in notes(wired(job))


def test_a_leader_also_gets_its_node_pool():
    answer = wired(example("tpu-job")[1], *example("tpu-claim"), index=0)
    assert answer["env"]["TPU_WORKER_ID"] == "0"
    assert answer["nodePool"]["initialNodeCount"] == 4


def with_spec(**spec):
    job = indexed_job()
    job["spec"].update(spec)
    return pod_of(job), job


def alone(job, index=1):
    return pod_of(job, index), job


REFUSALS = {
    "set its completionMode to Indexed": with_spec(completionMode="NonIndexed"),
    "runs only 2 of its 3 pods at once": with_spec(parallelism=2),
    "must have from 1 to 100000": with_spec(completions=2**62),
    "must be a whole number": with_spec(completions="3"),
    "completion index is 3, but": alone(JOB, 3),
    "not a number from 0": alone(JOB, -1),
    "create a headless Service": alone(indexed_job(subdomain="")),
    "cannot be a Service's name": alone(indexed_job(subdomain="a,b")),
    "cannot be a host name": alone(indexed_job(name="x" * 62)),
    "one of torch, tpu": alone(indexed_job("Torch")),
    "none of its containers": alone(annotated(indexed_job(), containers="mian")),
    "limit of 128 KiB": alone(indexed_job("tpu", 100_000)),
    "would pass 1 MiB": alone(
        indexed_job("tpu", 7000, containers=[container(f"c{i}") for i in range(10)])
    ),
    "spec.resourceClaims lacks": alone(
        indexed_job("tpu", containers=[container(resources={"claims": [{"name": "x"}]})])
    ),
    "its peers will look for train-1": ({**POD, "spec": {**POD["spec"], "hostname": "x"}}, JOB),
    f"lacks the annotation {INDEX}": ({**POD, "metadata": {"labels": {LABEL: "tpu"}}}, JOB),
    "add it after the pod": (POD, {**JOB, "metadata": {"name": "another"}}),
    'the Job "train" twice': (POD, JOB, JOB),
    "has no Pod": (JOB,),
    "has no kind": ({"a": 1},),
    "needs a list of containers": ({"kind": "Pod", "spec": {"containers": "main"}},),
    "is empty": ("# nothing\n---\n",),
    ":2: ": ("kind: Pod\nspec: a: b\n",),
    "is a --- missing": ("kind: Pod\nkind: Job\n",),
    "input:1: not valid YAML": (",",),
    "indented with a tab": ("kind: Pod\nspec:\n\tcontainers: []\n",),
    "a no-break space": ("kind:\u00a0Pod\nspec: {}\n",),
    'the kind "POD" must be spelled Pod': ("kind: POD\n",),
    "Kind must be spelled kind": ("Kind: Pod\n",),
    "inside its own anchor": ("&a [*a]",),
    "nested deeper": ("[" * 5000,),
    "deeper than the limit": ('{"a":' * 5000 + "1" + "}" * 5000,),
    "aliases expanded": (
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
    ),
    "larger than the limit of 3145728": ("#" * 3_200_000,),
    "not text": ("kind: \0",),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_says_why(reason):
    assert reason in failure(*REFUSALS[reason])


FORMS = {
    "windows": "\ufeff" + yaml.safe_dump_all([POD, None, JOB]).replace("\n", "\r\n"),
    "carriage returns": "# pod\r" + yaml.safe_dump_all([POD, JOB]).replace("\n", "\r"),
    "list": yaml.safe_dump({"kind": "List", "items": [JOB, POD]}),
    "json list": json.dumps({"kind": "List", "items": [POD, JOB], "x": "\U0001f600"}, indent="\t"),
    "json stream": json.dumps(POD) + json.dumps(JOB),
    "json documents": f"{json.dumps(POD)}\n---\n{json.dumps(JOB)}\n...\n",
    "anchors": f"""
        kind: List
        shared: &shared {{completions: 9, parallelism: &size 3}}
        items:
          - {json.dumps(POD)}
          - {{kind: Job, metadata: {{name: train}}, spec: {{<<: *shared, completions: *size}}}}
    """,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_file_means_the_same(form):
    assert explain(FORMS[form])["env"] == TORCH


def test_a_missing_file_is_named(root):
    done = run_controller_command("explain", root / "absent.yaml")
    assert done.returncode == 1
    assert "absent.yaml" in done.stderr


def test_a_profile_of_ones_own_comes_by_the_config_file(root):
    (root / "profiles/..data").mkdir(parents=True)
    (root / "profiles/own.yaml").write_text("""
        env:
          - {name: A, value: never, when: {multislice: true}}
          - {name: A, value: "${job}.${namespace} ${slice_size} $${x} $(Y) ${slice_hosts:80}"}
          - {name: B, value: "007"}
    """)
    (root / "config.toml").write_text(f'wiring.profile_dir = "{root}/profiles"')
    answer = wired(indexed_job("own", 2), flags=["--config", root / "config.toml"])
    value = "train.default 2 ${x} $(Y) train-0.peers:80,train-1.peers:80"
    assert answer["env"] == {"A": value, "B": "007"}


BAD_PROFILES = {
    "env: [{name: A, value: '${rnak}'}]": "the nearest is rank",
    "env: [{name: A, value: '${rank'}]": "lacks its }",
    "env: [{name: A, value: '${port}'}]": "needs a port",
    "env: [{name: A, value: '${rank:1}'}]": "takes no port",
    "env: [{name: A, value: '${port:70000}'}]": "from 1 to 65535",
    "env: [{name: A}]": "needs a value",
    "env: [{name: A=, value: a}]": "letters, digits and underscores",
    "env: [{name: A, value: a}, {name: A, value: b, when: {selects: x}}]": "always wins",
    "env: [{name: A, value: a, when: {multislice: 1}}]": "true or false",
    "{env: [{name: A, value: a}], devices: {}}": "must name a resource",
    "envs: []": "the nearest valid key is env",
    "env: []": "at least one variable",
    "": "one document",
}


@pytest.mark.parametrize("text", BAD_PROFILES)
def test_a_bad_profile_is_named_with_its_fault(text, root):
    (root / "own.yaml").write_text(text)
    message = failure(POD, JOB, flags=[f"--wiring-profile-dir={root}"])
    assert f"{root}/own.yaml" in message
    assert BAD_PROFILES[text] in message
