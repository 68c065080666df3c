"""A node's directories, configuration and objects in the API, and the agents that run on it."""

import json
import shutil
import subprocess
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from .agent import Agent
from .api import CLAIMS, SLICES, Api, Object
from .build import BACKENDS, POLYDRA, TEST_LIBRARIES
from .kubelet import Claim, Kubelet
from .plugin_watcher import PluginWatcher
from .program import clean_environment
from .waiting import wait_for, wait_until_equal

FAKE = "fake.polydra.dev"
ODD = "odd.example.com"
METADATA = "/var/run/kubernetes.io/dra-device-attributes"


@dataclass
class Container:
    """What a runtime would give a container for some CDI ids."""

    env: dict[str, str] = field(default_factory=dict)
    nodes: dict[str, Object] = field(default_factory=dict)
    mounts: dict[str, Object] = field(default_factory=dict)
    hooks: list[Object] = field(default_factory=list)
    # The agent's own mounts, apart from the backend's.
    metadata: dict[str, Object] = field(default_factory=dict)


def opaque(parameters: Any, driver: str = FAKE, source: str = "FromClaim", **more: Any) -> Object:
    return {"source": source, "opaque": {"driver": driver, "parameters": parameters}, **more}


def _toml(table: Object, header: str = "") -> str:
    text = f"[{header}]\n" if header else ""
    text += "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items() if not isinstance(v, dict))
    for name, value in table.items():
        if isinstance(value, dict):
            text += _toml(value, f"{header}.{name}".lstrip("."))
    return text


class Node:
    def __init__(self, root: Path, api: Api, name: str) -> None:
        self.root, self.api, self.name = root, api, name
        self.host_root, self.backend_dir = root / "host", root / "backends"
        self.state_dir, self.control_dir = root / "state", root / "control"
        self.cdi_dir, self.kubelet_dir = root / "cdi", root / "kubelet"
        for directory in (self.host_root, self.backend_dir, self.control_dir):
            directory.mkdir(mode=0o755)
        self.config: Object = {
            "kubernetes": {"kubeconfig": str(api.kubeconfig)},
            "timeouts": {},
            "backends": {},
        }
        self.agents: list[Agent] = []
        self.watches_plugins = True
        self._plugin_watcher: PluginWatcher | None = None
        self.reboot()

    def install(self, backend: str, library: str = "", **settings: Any) -> Path:
        """Puts in NAME.so, as one of ours or of tests/support/libraries, and sets its settings."""
        source = BACKENDS / f"{library or backend}.so"
        source = source if source.exists() else TEST_LIBRARIES / source.name
        target = self.backend_dir / f"{backend}.so"
        if source.parent == BACKENDS:
            target.with_suffix(".new").symlink_to(source)
        else:
            shutil.copy(source, target.with_suffix(".new"))
        target.with_suffix(".new").rename(target)
        if source.stem == "fake":
            settings.setdefault("control_dir", str(self.control_dir))
        if source.stem == "tpu":
            settings.setdefault("log_dir", str(self.root / "tpu_logs"))
        self.config["backends"].setdefault(backend, {}).update(settings)
        return target

    def tell_odd(self, *orders: str, backend: str = "odd") -> None:
        """See tests/support/libraries/odd.c."""
        _replace(self.backend_dir / f"{backend}.so.orders", "".join(f"{o}\n" for o in orders))

    def tell_chip(self, chip: str, order: str | None) -> None:
        if order is None:
            (self.control_dir / chip).unlink()
        else:
            _replace(self.control_dir / chip, order + "\n")

    def replace_host_file(self, name: str, text: str) -> None:
        _replace(self.host_root / name, text)

    def reboot(self) -> None:
        """As far as the agent can tell: a new boot id, no specs, and no chip set up."""
        boot_id = self.host_root / "proc/sys/kernel/random/boot_id"
        boot_id.parent.mkdir(parents=True, exist_ok=True)
        boot_id.write_text(f"{uuid.uuid4()}\n")
        shutil.rmtree(self.control_dir / "setup", ignore_errors=True)
        for spec in self.specs():
            spec.unlink()

    def write_config(self) -> Path:
        config: Object = {"node_name": self.name, **self.config}
        for key in ("host_root", "backend_dir", "state_dir", "cdi_dir"):
            config[key] = str(getattr(self, key))
        config["kubernetes"] = {"kubelet_dir": str(self.kubelet_dir), **config["kubernetes"]}
        (self.root / "config.toml").write_text(_toml(config))
        return self.root / "config.toml"

    def start(self, *flags: str, **environment: str) -> Agent:
        if self.watches_plugins and not self._plugin_watcher:
            self._plugin_watcher = PluginWatcher(lambda: self.kubelet_dir / "plugins_registry")
        log = self.root / f"agent-{len(self.agents)}.log"
        self.agents.append(Agent(["--config", str(self.write_config()), *flags], environment, log))
        self.agent.wait_for_log("is running on")
        return self.agent

    def restart(self) -> Agent:
        self.agent.stop()
        return self.start()

    @property
    def agent(self) -> Agent:
        return self.agents[-1]

    def command(self, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [str(POLYDRA), *arguments, "--config", str(self.write_config())],
            env=clean_environment(environment),
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def close(self) -> None:
        try:
            for agent in self.agents:
                agent.stop()
        finally:
            for agent in self.agents:
                agent.kill()
            if self._plugin_watcher:
                self._plugin_watcher.stop()
            for agent in self.agents[-3:]:
                print(f"--- agent {agent.process.pid}\n{agent.log[-6000:]}")

    def kubelet(self, driver: str = FAKE, version: str = "v1", socket: str = "") -> Kubelet:
        path = self.kubelet_dir / "plugins_registry" / (socket or f"{driver}-reg.sock")

        def register() -> Kubelet | None:
            try:
                return Kubelet(path, version) if path.exists() else None
            except grpc.RpcError:
                return None

        return wait_for(register, f"{path} to be served")

    def write_kubelet_state(self, claims: dict[Claim, list[Any]], driver: str = FAKE) -> None:
        """The kubelet's checkpoint, from each claim's answer to prepare."""
        entries = [
            {
                "ClaimUID": claim.uid,
                "ClaimName": claim.name,
                "Namespace": claim.namespace,
                "DriverState": {driver: {"Devices": [_checkpointed(one) for one in devices]}},
            }
            for claim, devices in claims.items()
        ]
        data = json.dumps({"kind": "DRACheckpoint", "ClaimInfoStateList": entries or None})
        self.kubelet_dir.mkdir(exist_ok=True)
        _replace(self.kubelet_dir / "dra_manager_state", json.dumps({"Data": data, "Checksum": 0}))

    def claim(self, *devices: str | Object, driver: str = FAKE, config: Any = ()) -> Claim:
        """Creates a claim and allocates it as the scheduler would; with no device, leaves it.

        A device is a name, or an allocation result that says more.
        """
        usual = {"request": "chips", "driver": driver, "pool": self.name}
        results = [{**usual, **({"device": d} if isinstance(d, str) else d)} for d in devices]
        requests: dict[str, Object] = {}
        for result in results or [usual]:
            main, _, sub = result["request"].partition("/")
            ask = {"deviceClassName": "any"}
            how: Object = {"firstAvailable": [{"name": sub, **ask}]} if sub else {"exactly": ask}
            requests[main] = {"name": main, **how}
        spec = {"devices": {"requests": list(requests.values())}}
        metadata = self.api.create(CLAIMS, {"metadata": {"generateName": "c-"}, "spec": spec})[
            "metadata"
        ]
        if results:
            allocation = {"devices": {"results": results, "config": list(config)}}
            path = f"{CLAIMS}/{metadata['name']}/status"
            self.api.patch(path, {"status": {"allocation": allocation}})
        return Claim(metadata["uid"], metadata["name"])

    def delete_claim(self, claim: Claim) -> None:
        self.api.delete(f"{CLAIMS}/{claim.name}")

    def slices(self, driver: str | None = FAKE) -> list[Object]:
        found = self.api.get(f"{SLICES}?fieldSelector=spec.nodeName={self.name}")["items"]
        return [one for one in found if driver in (None, one["spec"]["driver"])]

    def devices(self, driver: str = FAKE) -> dict[str, Object]:
        return {
            d["name"]: d for one in self.slices(driver) for d in one["spec"].get("devices") or []
        }

    def wait_for_devices(self, count: int, driver: str = FAKE) -> dict[str, Object]:
        wait_until_equal(lambda: len(self.devices(driver)), count)
        return self.devices(driver)

    def attributes(self, device: str, driver: str = FAKE) -> Object:
        attributes = self.devices(driver)[device].get("attributes", {})
        return {name: next(iter(value.values())) for name, value in attributes.items()}

    def taints(self, driver: str = FAKE) -> dict[str, str]:
        """Such as {"chip-1": "unhealthy:NoSchedule"}."""
        return {
            name: f"{taint['key'].removeprefix(driver + '/')}:{taint['effect']}"
            for name, device in self.devices(driver).items()
            for taint in device.get("taints", [])
        }

    def wait_for_taints(self, taints: dict[str, str], driver: str = FAKE) -> None:
        wait_until_equal(lambda: self.taints(driver), taints)

    def events(self) -> list[Object]:
        selector = f"fieldSelector=involvedObject.name={self.name},source=polydra"
        return list(self.api.get(f"/api/v1/namespaces/default/events?{selector}")["items"])

    def specs(self) -> list[Path]:
        return sorted(self.cdi_dir.glob("*"))

    def records(self) -> list[Path]:
        return sorted(self.state_dir.glob("drivers/*/claims/*"))

    def setups(self) -> dict[str, list[str]]:
        """For whom, and how often, the fake backend has set up each chip."""
        found = {}
        for chip in (self.control_dir / "setup").glob("*"):
            try:
                found[chip.name] = chip.read_text().split()
            except FileNotFoundError:
                continue
        return found

    def partitions(self) -> list[str]:
        """Those that the fake backend has made on demand."""
        return sorted(one.name for one in self.state_dir.glob("backends/fake/partitions/*"))

    def metadata_files(self) -> list[Path]:
        return sorted(self.kubelet_dir.glob("plugins/*/polydra-metadata/*"))

    def leftovers(self) -> list[Any]:
        return [
            *self.specs(),
            *self.records(),
            *self.setups(),
            *self.partitions(),
            *self.metadata_files(),
        ]

    def _cdi_devices(self) -> Object:
        defined = {}
        for path in self.specs():
            try:
                text = path.read_text() if path.suffix != ".tmp" else ""
            except FileNotFoundError:
                continue
            spec = json.loads(text) if text.startswith("{") else {"devices": []}
            for device in spec["devices"]:
                defined[f"{spec['kind']}={device['name']}"] = device["containerEdits"]
        return defined

    def cdi_names(self, kind: str) -> list[str]:
        return [one.partition("=")[2] for one in self._cdi_devices() if one.startswith(f"{kind}=")]

    def container(self, devices: list[Any], request: str | None = None) -> Container:
        """Resolves a prepare's answer."""
        wanted = [one for one in devices if request is None or request in one.request_names]
        return self.resolve([cdi_id for one in wanted for cdi_id in one.cdi_device_ids])

    def resolve(self, cdi_ids: list[str]) -> Container:
        """Against the JSON specs; KeyError at an id that is in none."""
        defined, container = self._cdi_devices(), Container()
        for cdi_id in dict.fromkeys(cdi_ids):
            edits = defined[cdi_id]
            container.env.update(entry.split("=", 1) for entry in edits.get("env", []))
            container.nodes.update((node["path"], node) for node in edits.get("deviceNodes", []))
            for mount in edits.get("mounts", []):
                path = mount["containerPath"]
                (container.metadata if path.startswith(METADATA) else container.mounts)[path] = (
                    mount
                )
            container.hooks += edits.get("hooks", [])
        return container


def _replace(path: Path, text: str) -> None:
    staging = path.with_name(f".{path.name}")
    staging.write_text(text)
    staging.rename(path)


def _checkpointed(device: Any) -> Object:
    return {
        "PoolName": device.pool_name,
        "DeviceName": device.device_name,
        "RequestNames": list(device.request_names),
        "CDIDeviceIDs": list(device.cdi_device_ids),
    }
