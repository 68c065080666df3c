"""How `explain` reads a file and answers. tests/unit/controller has what each kind of pod gets."""

import json

import pytest
import yaml
from harness.controller import run_controller_command
from harness.wiring import (
    EXAMPLES,
    LABEL,
    TORCH_CONSTANTS,
    container,
    example,
    indexed_job,
    pod_of,
)

TORCH = {"RANK": "1", "WORLD_SIZE": "3", "MASTER_ADDR": "train-0.peers", "MASTER_PORT": "29500"}
TORCH |= TORCH_CONSTANTS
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


def annotated(job, **annotations):
    marks = {f"{LABEL}-{key}": value for key, value in annotations.items()}
    job["spec"]["template"]["metadata"]["annotations"] = marks
    return job


def test_the_example_needs_no_flag_and_no_cluster():
    done = run_controller_command("explain", EXAMPLES / "pod-to-explain.yaml")
    answer = json.loads(done.stdout)
    env = {"RANK": "2", "WORLD_SIZE": "4", "MASTER_ADDR": "train-0.train", "MASTER_PORT": "1234"}
    env |= TORCH_CONSTANTS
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
    assert set(answer["env"]) == {"RANK", "WORLD_SIZE", *TORCH_CONSTANTS}
    assert "wins over envFrom for LOCAL_RANK" in notes(answer)


def test_omitting_a_variable_omits_those_that_would_dangle():
    env = wired(annotated(indexed_job(), omit="RANK,WORLD_SIZE"))["env"]
    assert TORCH.keys() - env.keys() == {"RANK", "WORLD_SIZE", "PET_NODE_RANK", "PET_NNODES"}


def test_a_leader_also_gets_its_node_pool():
    answer = wired(example("tpu-job")[1], *example("tpu-claim"), index=0)
    assert answer["env"]["TPU_WORKER_ID"] == "0"
    assert answer["nodePool"]["initialNodeCount"] == 4


REFUSALS = {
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


def test_a_bad_profile_is_named_with_its_fault(root):
    (root / "own.yaml").write_text("envs: []")
    message = failure(POD, JOB, flags=[f"--wiring-profile-dir={root}"])
    assert f"{root}/own.yaml: a profile has the unknown key" in message
