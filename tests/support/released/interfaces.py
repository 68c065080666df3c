"""Lists the public names of the build under test, each as a line of text.

The same functions record a release's lists and read today's, so a test only compares two sets.
"""

import json
import re
import ssl
import tomllib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

import yaml
from harness.api import Object
from harness.api_server import free_port
from harness.build import BACKENDS, POLYDRA
from harness.chart import run
from harness.controller import CONTROLLER, Controllers, run_controller_command
from harness.fleet import Fleet
from harness.gke import Gke
from harness.node import FAKE
from harness.node_pools import Tenant, start_node_pools
from harness.program import Program
from harness.tenant import hold
from harness.tpu_node import TPU
from harness.tpu_workload import TpuWorkload, busy
from harness.tt_host import TtHost
from harness.waiting import wait_for
from harness.wiring import Webhook

from .machine import FURIOSA, TT, Machine

Names = set[str]
# Some names appear only after a while, such as a metric of the second reading.
Reader = Callable[[], Names]

CHART = "packaging/helm/polydra"
ROUTES = ("/", "/?paused", "/healthz", "/readyz", "/metrics")


def recorded(release: Path, kind: str) -> Names:
    names = set((release / f"names/{kind}.txt").read_text().splitlines())
    assert names, f"{release.name} has no names of the kind {kind}"
    return names


def settings_in(file: Path) -> dict[str, str]:
    """A TOML file's keys with dots, and its values as a flag or a variable would give them."""

    def flatten(table: Object, prefix: str) -> Iterator[tuple[str, str]]:
        for key, value in table.items():
            if isinstance(value, dict):
                yield from flatten(value, f"{prefix}{key}.")
            elif isinstance(value, list):
                yield prefix + key, ",".join(map(str, value))
            else:
                yield prefix + key, value if isinstance(value, str) else json.dumps(value)

    return dict(flatten(tomllib.loads(file.read_text()), ""))


def flag_for(key: str) -> str:
    return "--" + re.sub(r"[._]", "-", key.removeprefix("backends."))


def variable_for(key: str, prefix: str) -> str:
    """A backend's variables have no prefix."""
    name = key.removeprefix("backends.") if key.startswith("backends.") else prefix + key
    return name.replace(".", "_").upper()


def commands() -> Names:
    """Each command, and each flag that its help lists, such as "polydra devices --watch"."""

    def below(program: Path, *words: str) -> Iterator[str]:
        command, text = " ".join([program.name, *words]), run(program, *words, "--help")
        yield command
        for options in re.findall(r"(?m)^ +(-[\w,-]+)", text):
            yield from (f"{command} {flag}" for flag in options.split(",") if flag)
        listed = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
        for word in re.findall(r"(?m)^  ([a-z-]+)", listed):
            yield from below(program, *words, word)

    return {*below(POLYDRA), *below(CONTROLLER)}


def make_targets(source: Path) -> Names:
    return set(re.findall(r"(?m)^([a-z][\w-]*):", (source / "Makefile").read_text()))


def _schema_names(schema: Object, path: str, definitions: Object) -> Iterator[str]:
    if "$ref" in schema:
        yield from _schema_names(definitions[schema["$ref"].rpartition("/")[2]], path, definitions)
    for part in (*schema.get("allOf", []), *schema.get("anyOf", [])):
        yield from _schema_names(part, path, definitions)
    types = schema.get("type", [])
    yield from (f"{path} is {one}" for one in ([types] if isinstance(types, str) else types))
    yield from (f"{path} may be {json.dumps(value)}" for value in schema.get("enum", []))
    yield from (f"{path}.{name} is required" for name in schema.get("required", []))
    if "default" in schema:
        yield f"{path} defaults to {json.dumps(schema['default'])}"
    children = {f"{path}.{name}": child for name, child in schema.get("properties", {}).items()}
    children |= {f"{path}[]": schema.get("items"), f"{path}.*": schema.get("additionalProperties")}
    for name, child in children.items():
        if isinstance(child, dict):
            yield name
            yield from _schema_names(child, name, definitions)


def chart_values(source: Path) -> Names:
    schema = json.loads((source / CHART / "values.schema.json").read_text())
    return set(_schema_names(schema, "values", schema["definitions"]))


def crd_fields(source: Path) -> Names:
    crd = yaml.safe_load((source / CHART / "files/acceleratorconfigs.yaml").read_text())
    spec = crd["spec"]
    names = {f"{crd['metadata']['name']} is {spec['scope']}"}
    names |= {f"{key} {value}" for key, value in spec["names"].items() if key != "shortNames"}
    names |= {f"short name {name}" for name in spec["names"]["shortNames"]}
    for version in (one for one in spec["versions"] if one["served"]):
        names.update(_schema_names(version["schema"]["openAPIV3Schema"], version["name"], {}))
    return names


def fields_of(value: Any, path: str) -> Iterator[str]:
    """Each field of a JSON value, and its type unless it is null."""
    kinds = {dict: "object", list: "array", str: "string", bool: "boolean"}
    yield path
    if value is not None:
        yield f"{path} is {kinds.get(type(value), 'number')}"
    if isinstance(value, dict):
        for key, member in value.items():
            yield from fields_of(member, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields_of(item, f"{path}[]")


def metrics_of(program: Program) -> Names:
    """Each metric with its type and its labels, and which backends give it."""
    text, names = program.probe("/metrics")[1], set()
    for name, kind in re.findall(r"(?m)^# TYPE (\w+) (\w+)", text):
        names.add(f"{name} is a {kind}")
    for name, labels in re.findall(r"(?m)^(\w+)\{(.*)\} ", text):
        for label, value in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels):
            names.add(f"{name} has {label}" + (f"={value}" if label == "backend" else ""))
    return names


def routes_of(program: Program) -> Names:
    return {f"GET {route}" for route in ROUTES if program.probe(route)[0] == 200}


def _agent_json(machine: Machine) -> Names:
    names = {*fields_of(machine.ask("devices"), "devices")}
    names.update(fields_of(machine.ask("claims"), "claims"))
    for line in machine.node.agent.log.split("\n")[:-1]:
        names.update(fields_of(json.loads(line), "log"))
    checks: dict[str, list[str]] = {
        "doctor": [],
        "config check": [],
        "backend check": [str(BACKENDS / "fake.so")],
    }
    for command, arguments in checks.items():
        words = (*command.split(), *arguments, "-o", "json")
        result = machine.node.command(*words, GCE_METADATA_HOST=machine.metadata.address)
        answer = json.loads(result.stdout)
        names.update(fields_of(answer, command))
        names.update(f"{command} checks {one['check']}" for one in answer.get("findings", []))
    return names


@contextmanager
def agent_at_work(machine: Machine) -> Iterator[dict[str, Reader]]:
    """Starts an agent, and gives every backend a pod that is busy."""
    node = machine.node
    machine.furiosa.occupy(0, [0])
    port = node.config["backends"]["tpu"]["metrics_port"] = free_port()
    with ExitStack() as stack:
        stack.callback(TpuWorkload("127.0.0.1", port, busy([4, 5, 6, 7])).stop)
        # Only a Blackhole card reports a fan and thermal trips.
        stack.enter_context(TtHost(node.host_root, "p150a").beating())
        machine.start("--log-format=json")
        wait_for(lambda: "topology" in machine.devices()["tpu/0"]["attributes"], "the topology")
        hold(node, TPU, *"0123", address="127.0.0.1")
        for driver, device in ((FAKE, "chip-0"), (TT, "tt-0"), (FURIOSA, "npu0")):
            hold(node, driver, device)
        yield {
            "agent-metrics": lambda: metrics_of(node.agent),
            "agent-routes": lambda: routes_of(node.agent),
            "agent-json": lambda: _agent_json(machine),
        }


def explain_fields(release: Path) -> Names:
    result = run_controller_command("explain", release / "settings/pod.yaml")
    assert result.returncode == 0, result.stderr
    return set(fields_of(json.loads(result.stdout), "explain"))


def _roll_out_to_a_busy_node(fleet: Fleet) -> None:
    (node,) = fleet.nodes(1)
    pods = f"/api/v1/namespaces/{fleet.namespace}/pods"
    main = {"name": "main", "image": "none", "resources": {"limits": {"tenstorrent.com/chip": 1}}}
    spec = {"nodeName": node.name, "containers": [main], "terminationGracePeriodSeconds": 0}
    fleet.api.create(pods, {"metadata": {"name": "busy"}, "spec": spec})
    fleet.config()
    node.install("2.0.0")


def _webhook_routes(port: int, trust: ssl.SSLContext) -> Names:
    review = {"apiVersion": "admission.k8s.io/v1", "request": {"uid": "u", "operation": "UPDATE"}}
    with closing(HTTPSConnection("127.0.0.1", port, timeout=10, context=trust)) as connection:
        connection.request(
            "POST", "/wire", json.dumps(review), {"Content-Type": "application/json"}
        )
        return {"POST /wire"} if connection.getresponse().status == 200 else set()


@contextmanager
def controller_at_work(controllers: Controllers) -> Iterator[dict[str, Reader]]:
    """Starts a controller, and gives each of its jobs enough work to show all of its metrics."""
    with ExitStack() as stack:
        gke = stack.enter_context(Gke())
        webhook = stack.enter_context(closing(Webhook(controllers)))
        tenant = stack.enter_context(closing(Tenant(controllers.api, controllers.namespace)))
        fleet = stack.enter_context(closing(Fleet(controllers)))
        controller = start_node_pools(
            controllers,
            gke,
            "--wiring-enabled=true",
            f"--wiring-listen=127.0.0.1:{webhook.port}",
            f"--wiring-configuration={webhook.name}",
        )
        controller.wait_until_ready()
        webhook.wait_until_called()
        _roll_out_to_a_busy_node(fleet)
        tenant.submit("train")
        yield {
            "controller-metrics": lambda: metrics_of(controller),
            "controller-routes": lambda: (
                routes_of(controller) | _webhook_routes(webhook.port, webhook.trust())
            ),
        }
