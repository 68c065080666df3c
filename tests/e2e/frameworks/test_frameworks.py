"""The shipped examples, with the real frameworks in place of their images."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness.cluster import request
from harness.node import FAKE
from harness.tpu_node import TPU, TpuNode
from harness.waiting import wait_for
from harness.wiring import JOBS, TEMPLATES, apply, example, output_of, pods_of, runnable

ALL_REDUCE = """
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
os.write(1, f"result {dist.get_rank()} {os.environ['LOCAL_RANK']} {total.item()}\\n".encode())
dist.destroy_process_group()
"""
MPI_GATHER = """
import json, os, socket
from mpi4py import MPI
everyone = MPI.COMM_WORLD.allgather([socket.gethostname(), os.environ["FAKE_VISIBLE_CHIPS"]])
if MPI.COMM_WORLD.rank == 1:
    print("result", json.dumps(everyone))
"""
RAY_RESOURCES = """
import json, time, ray
ray.init(address="auto")
while len(ray.nodes()) < 2:
    time.sleep(0.2)
print("result", json.dumps(ray.cluster_resources()))
"""


def install(spec, root, environment, program):
    """The cluster can pull no image, so the container mounts the programs and their C library."""
    prefix = Path(os.environ["POLYDRA_TOOLS"], environment)
    (root / "program.py").write_text(program)
    (root / "passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    mounts = {"/program.py": root / "program.py", "/etc/passwd": root / "passwd", prefix: prefix}
    mounts |= {path: path for path in ("/lib", "/lib64") if Path(path).exists()}
    main = spec["containers"][0]
    volumes = [{"hostPath": {"path": str(path)}} for path in mounts.values()] + [{"emptyDir": {}}]
    for number, (path, volume) in enumerate(zip([*mounts, "/tmp"], volumes, strict=True)):
        spec.setdefault("volumes", []).append({"name": f"part-{number}", **volume})
        mount = {"name": f"part-{number}", "mountPath": str(path), "readOnly": path != "/tmp"}
        main.setdefault("volumeMounts", []).append(mount)
    main.setdefault("env", []).append({"name": "PATH", "value": f"{prefix}/bin:/bin"})
    return main


def results(pod):
    lines = output_of(pod, timeout=180).splitlines()
    return sorted(line.removeprefix("result ") for line in lines if line.startswith("result "))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["python"], [["0 0 3"], ["1 0 3"]]),
        (["torchrun"], [["0 0 3"], ["1 0 3"]]),
        (["torchrun", "--nproc-per-node=2"], [["0 0 10", "1 1 10"], ["2 0 10", "3 1 10"]]),
    ],
)
def test_two_pods_of_pytorch_reduce_together(api, root, webhook, command, expected):
    *others, job = example("torch-job")
    job["spec"].update(completions=2, parallelism=2, backoffLimit=0)
    main = install(runnable(job), root, "frameworks", ALL_REDUCE)
    main["command"] = [*command, "/program.py"]
    apply(*others, job)
    assert [results(pod) for pod in pods_of(api, job)] == expected


@pytest.mark.parametrize("environment", ["frameworks", "openmpi-4"])
def test_two_pods_of_open_mpi_gather_their_chips_and_the_job_ends(node, root, webhook, environment):
    node.install("fake", chips=2)
    node.serve()
    template = {"spec": {"devices": {"requests": [request(driver=FAKE)]}}}
    node.api.create(TEMPLATES, {"metadata": {"name": "chip"}, "spec": template})
    for command in (
        "kubectl delete secret mpi-ssh --ignore-not-found",
        f"{os.environ['POLYDRA_TOOLS']}/{environment}/bin/ssh-keygen -q -t ed25519 -N '' -f key",
        "kubectl create secret generic mpi-ssh --from-file=key --from-file=key.pub",
    ):
        subprocess.run(command, shell=True, check=True, cwd=root)
    *others, job = example("mpi-job")
    spec = runnable(job)
    spec["resourceClaims"] = [{"name": "chip", "resourceClaimTemplateName": "chip"}]
    main = install(spec, root, environment, MPI_GATHER)
    main.update(args=["mpirun", "python", "/program.py"], resources={"claims": [{"name": "chip"}]})
    apply(*others, job)

    (result,) = results(pods_of(node.api, job)[0])
    hosts, chips = zip(*json.loads(result), strict=True)
    assert hosts == ("mpi-0", "mpi-1")
    assert sorted(chips) == ["0", "1"]
    wait_for(lambda: "completionTime" in node.api.get(f"{JOBS}/mpi")["status"], "the Job to end")


def test_ray_sees_the_slice_and_its_head(node, root, webhook):
    TpuNode(node).plug("v6e", 8)
    node.install("tpu")
    node.mirror_nodes()
    node.serve(TPU)
    # There is one host, so each worker takes a chip of it.
    (template,) = example("tpu-claim")
    template["spec"]["spec"]["devices"]["requests"] = [request(driver=TPU)]
    *others, job = example("tpu-job")
    job["spec"].update(completions=2, parallelism=2)
    spec = runnable(job)
    del spec["nodeSelector"]
    start = "ray start --num-cpus=1 --object-store-memory=80000000 --disable-usage-stats"
    install(spec, root, "frameworks", RAY_RESOURCES)["command"][-1] = (
        f"if [ $TPU_WORKER_ID = 0 ]; then {start} --head && python /program.py; "
        f"else exec {start} --block --address=${{TPU_WORKER_HOSTNAMES%%,*}}:6379; fi"
    )
    spec["terminationGracePeriodSeconds"] = 1
    apply(template, *others, job)

    (result,) = results(pods_of(node.api, job)[0])
    resources = json.loads(result)
    assert resources["TPU"] == 2
    assert resources["slice"] == 2
    assert [count for name, count in resources.items() if name.endswith("-head")] == [1]
