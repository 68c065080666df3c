#!/usr/bin/python3 -I
"""Stands in for nvidia-smi: notes its arguments in nvml.json, and can reset a GPU there."""

import fcntl
import json
import sys
from pathlib import Path


def reset(root: Path, gpu: dict[str, object], is_hopper: bool) -> None:
    with (root / "nvml.open").open() as sessions:
        try:
            fcntl.flock(sessions, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit("The GPU is currently in use by another process.")
    for state in ("fields", "volatile_ecc", "remapped_rows", "calls"):
        gpu.pop(state, None)
    if "instances" in gpu:
        gpu["instances"] = []
    if is_hopper:
        gpu["mig_mode"] = 0


def main(arguments: list[str]) -> None:
    root = next(one for one in Path(__file__).parents if (one / "nvml.json").exists())
    with (root / "nvml.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        machine = json.loads((root / "nvml.json").read_text())
        if refusal := machine.get("nvidia_smi_says"):
            sys.exit(refusal)
        if "--gpu-reset" in arguments:
            (gpu,) = (one for one in machine["gpus"] if one["uuid"] in arguments)
            reset(root, gpu, machine["compute_capability"][0] >= 9)
        machine["changes"].append(" ".join(["nvidia-smi", *arguments]))
        (root / "nvml.new").write_text(json.dumps(machine))
        (root / "nvml.new").rename(root / "nvml.json")


main(sys.argv[1:])
