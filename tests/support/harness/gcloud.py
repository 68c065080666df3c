"""A stand-in for the gcloud program, which keeps one project in the JSON file $GCLOUD_STATE.

It knows a part of the commands and flags of gcloud 528, and refuses all others. As the real one
does, it refuses to make what exists, to use what is missing, and to delete what is in use. It is
started for every call, so it imports little.
"""

import ipaddress
import json
import os
import sys
from typing import Any

Object = dict[str, Any]
Flags = dict[str, str]

PROJECT = "my-project"
API = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}"
MACHINE_TYPES = {
    "us-east5-b": ["e2-standard-2", "e2-standard-4", "ct6e-standard-4t", "ct6e-standard-8t"],
    "us-east5-c": ["e2-standard-2", "ct6e-standard-4t"],
    "europe-west4-a": ["e2-standard-2", "ct6e-standard-4t"],
    "us-central2-b": ["ct4p-hightpu-4t"],
}
IMAGES = [
    ("ubuntu-os-cloud", "ubuntu-2204-lts"),
    ("ubuntu-os-accelerator-images", "ubuntu-accel-2204-amd64-tpu-v5e-v5p-v6e"),
]
SWITCHES = {"quiet", "no-service-account", "no-scopes", "spot"}
# Each command's flags, besides --project, --quiet and --format. One that ends in ! is required.
COMMANDS = {
    "compute networks create": "subnet-mode description",
    "compute networks delete": "",
    "compute networks list": "",
    "compute networks subnets create": "network! region! range! description",
    "compute networks subnets delete": "region!",
    "compute networks subnets list": "",
    "compute firewall-rules create": "network allow! source-ranges description",
    "compute firewall-rules update": "source-ranges",
    "compute firewall-rules delete": "",
    "compute firewall-rules list": "",
    "compute instances create": "zone! machine-type subnet description metadata boot-disk-size "
    "image-project image-family maintenance-policy provisioning-model threads-per-core "
    "no-service-account no-scopes",
    "compute instances start": "zone!",
    "compute instances delete": "zone!",
    "compute instances list": "",
    "compute machine-types describe": "zone!",
    "compute ssh": "zone! command ssh-flag",
    "services enable": "",
    "projects describe": "",
    "auth configure-docker": "",
    "artifacts repositories create": "location! repository-format!",
    "artifacts repositories add-iam-policy-binding": "location! member! role!",
    "artifacts repositories delete": "location!",
    "container clusters create": "location! release-channel num-nodes machine-type",
    "container clusters get-credentials": "location!",
    "container clusters delete": "location!",
    "container node-pools create": "location! cluster! num-nodes machine-type node-labels spot",
}
NETWORKS, SUBNETS = "compute networks", "compute networks subnets"
RULES, VMS = "compute firewall-rules", "compute instances"
CLUSTERS, POOLS = "container clusters", "container node-pools"


class RefusalError(Exception):
    pass


def require(condition: object, message: str) -> None:
    if not condition:
        raise RefusalError(message)


def parse(arguments: list[str]) -> tuple[str, list[str], Flags]:
    words, flags, rest = [], {}, iter(arguments)
    for argument in rest:
        if not argument.startswith("--"):
            words.append(argument)
            continue
        key, equals, value = argument[2:].partition("=")
        require(not (equals and key in SWITCHES), f"--{key} takes no value")
        flags[key] = value if equals or key in SWITCHES else next(rest, "")
        require(flags[key] or key in SWITCHES, f"--{key}: expected one argument")
    commands = [one for one in COMMANDS if words[: len(one.split())] == one.split()]
    require(commands, f"Invalid choice: {words}")
    known = COMMANDS[commands[0]].split()
    unknown = set(flags) - {key.rstrip("!") for key in known} - {"project", "quiet", "format"}
    require(not unknown, f"unrecognized arguments: {unknown}")
    for key in known:
        require(not key.endswith("!") or key[:-1] in flags, f"--{key[:-1]} must be specified")
    return commands[0], words[len(commands[0].split()) :], flags


def place_of(flags: Flags) -> str:
    return flags.get("zone") or flags.get("region") or flags.get("location") or "global"


class Project:
    """Resources are kept as the API shows them, under the key KIND/PLACE/NAME."""

    def __init__(self, state: Object) -> None:
        self.state = state
        self.resources: dict[str, Object] = state["resources"]

    def all(self, kind: str) -> list[Object]:
        return [one for key, one in self.resources.items() if key.startswith(f"{kind}/")]

    def get(self, kind: str, place: str, name: str) -> Object:
        require(f"{kind}/{place}/{name}" in self.resources, f"{kind} {name} was not found")
        return self.resources[f"{kind}/{place}/{name}"]

    def create(self, kind: str, name: str, flags: Flags) -> None:
        key = f"{kind}/{place_of(flags)}/{name}"
        require(key not in self.resources, f"{key} already exists")
        require(len(name) < 64 and name == name.lower(), f"Invalid value for the name: {name}")
        made: Object = {"name": name, "flags": flags, "uses": []}
        if "description" in flags:
            made["description"] = flags["description"]
        for scope in {"zone", "region"} & set(flags):
            made[scope] = f"{API}/{scope}s/{flags[scope]}"
        if kind in (SUBNETS, RULES):
            self.get(NETWORKS, "global", flags.get("network", "default"))
            made["uses"] = [f"{NETWORKS}/global/{flags['network']}"]
        if kind == SUBNETS:
            taken = [one["flags"]["range"] for one in self.all(kind) if one["uses"] == made["uses"]]
            require(flags["range"] not in taken, "the range conflicts with another subnet")
        if kind == RULES:
            made["sourceRanges"] = flags.get("source-ranges", "0.0.0.0/0").split(",")
        if kind in (VMS, CLUSTERS, POOLS):
            self.require_machine_type(place_of(flags), flags["machine-type"])
        if kind == POOLS:
            self.get(CLUSTERS, flags["location"], flags["cluster"])
        if kind == VMS:
            made.update(self.new_vm(flags))
        self.resources[key] = made

    def require_machine_type(self, zone: str, name: str) -> None:
        require(name in MACHINE_TYPES.get(zone, []), f"the machine type {name} was not found")

    def new_vm(self, flags: Flags) -> Object:
        region, subnet = flags["zone"].rpartition("-")[0], flags.get("subnet", "default")
        self.get(SUBNETS, region, subnet)
        require((flags["image-project"], flags["image-family"]) in IMAGES, "no such image")
        require("no-scopes" in flags or "no-service-account" not in flags, "--no-scopes is needed")
        if flags["machine-type"].startswith("ct"):
            require(flags.get("maintenance-policy") == "TERMINATE", "a TPU VM cannot migrate")
        vm = {
            "id": os.urandom(8).hex(),
            "machineType": f"{API}/zones/{flags['zone']}/machineTypes/{flags['machine-type']}",
            "uses": [f"{SUBNETS}/{region}/{subnet}"],
        }
        return {**vm, **self.running()}

    def running(self) -> Object:
        address = self.state["vm_address"]
        interface = {"networkIP": address, "accessConfigs": [{"natIP": address}]}
        return {"status": "RUNNING", "networkInterfaces": [interface]}

    def delete(self, kind: str, name: str, flags: Flags) -> None:
        self.get(kind, place_of(flags), name)
        require("quiet" in flags, "this prompt could not be answered")
        key = f"{kind}/{place_of(flags)}/{name}"
        users = [other for other, one in self.resources.items() if key in one["uses"]]
        require(not users, f"{key} is already being used by {users}")
        del self.resources[key]
        for other, one in list(self.resources.items()):
            if kind == CLUSTERS and one["flags"].get("cluster") == name:
                del self.resources[other]

    def print_list(self, kind: str, flags: Flags) -> None:
        require(flags.get("format") == "json", "the stand-in lists only as JSON")
        found, silent = self.all(kind), self.state.get("silent_zone")
        if kind == VMS and silent:
            allowed = os.environ.get("CLOUDSDK_COMPUTE_ALLOW_PARTIAL_ERROR") != "false"
            require(allowed, "Some requests did not succeed")
            found = [one for one in found if one["flags"]["zone"] != silent]
        print(json.dumps(found))

    def connect(self, target: str, flags: Flags) -> Object:
        vm = self.get(VMS, flags["zone"], target.rpartition("@")[2])
        if "block-project-ssh-keys=TRUE" not in vm["flags"].get("metadata", ""):
            self.resources["project metadata/global/ssh-keys"] = {"flags": {}, "uses": []}
        client = ipaddress.ip_address(self.state["client_address"])
        is_admitted = any(
            rule["uses"] == self.resources[vm["uses"][0]]["uses"]
            and {"all", "tcp", "tcp:22"} & set(rule["flags"]["allow"].split(","))
            and any(client in ipaddress.ip_network(one) for one in rule["sourceRanges"])
            for rule in self.all(RULES)
        )
        require(is_admitted and vm["status"] == "RUNNING", "ssh: Connection timed out")
        return vm

    def call(self, arguments: list[str]) -> list[str]:
        """Returns the program that stands for an SSH session, if the call starts one."""
        command, names, flags = parse(arguments)
        kind, _, verb = command.rpartition(" ")
        project = flags.get("project", os.environ.get("CLOUDSDK_CORE_PROJECT"))
        require(project == PROJECT, f"the project {project} was not found")
        require(len(names) == (verb != "list") or verb == "enable", f"wrong arguments: {names}")
        service = {"artifacts": "artifactregistry"}.get(kind.split()[0], kind.split()[0])
        if service in ("compute", "container", "artifactregistry"):
            require(f"{service}.googleapis.com" in self.state["services"], f"{service} is off")

        if verb == "ssh":
            return [self.state["ssh"], self.connect(names[0], flags)["id"], flags["command"]]
        if verb == "list":
            self.print_list(kind, flags)
        elif verb == "create":
            self.create(kind, names[0], flags)
        elif verb == "delete":
            self.delete(kind, names[0], flags)
        elif verb == "enable":
            self.state["services"] += names
        elif kind == "projects":
            require(flags.get("format") == "value(projectNumber)", "the stand-in has no such field")
            print(123456789012)
        elif kind == "compute machine-types":
            self.require_machine_type(flags["zone"], names[0])
        elif kind != "auth":
            resource = self.get(kind, place_of(flags), names[0])
            if verb == "update":
                resource["sourceRanges"] = flags["source-ranges"].split(",")
            elif verb == "start":
                resource.update(self.running())
        return []


def main() -> int:
    with open(os.environ["GCLOUD_STATE"]) as file:
        state = json.load(file)
    line = " ".join(sys.argv[1:])
    state["calls"].append(line)
    # A fault strikes once: "before" the call has an effect, or "after", as when the answer is lost.
    fault = state["faults"].pop(next((part for part in state["faults"] if part in line), ""), None)
    try:
        require(fault != "before", "Internal error. Please try again")
        session = Project(state).call(sys.argv[1:])
        require(fault != "after", "the connection was lost")
    except RefusalError as error:
        print(f"ERROR: (gcloud) {error}", file=sys.stderr)
        return 1
    finally:
        with open(os.environ["GCLOUD_STATE"], "w") as file:
            json.dump(state, file)
    if session:
        os.execv(session[0], session)
    return 0


if __name__ == "__main__":
    sys.exit(main())
