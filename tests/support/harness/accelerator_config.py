"""AcceleratorConfigs, and the objects that the controller keeps for them."""

from typing import Any

import yaml

from .api import RESOURCE, Api, Object
from .build import SOURCE
from .waiting import wait_for, wait_until_equal

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CONFIGS = "/apis/polydra.dev/v1alpha1/acceleratorconfigs"
CLASSES = f"{RESOURCE}/deviceclasses"
OUR_CLASSES = f"{CLASSES}?labelSelector=app.kubernetes.io/managed-by=polydra-controller"
ONLY_FAKE = {
    **{vendor: {"enabled": False} for vendor in ("tpu", "tt", "furiosa")},
    "fake": {"chips": 2},
}


def install_crd(api: Api) -> None:
    file = SOURCE / "packaging/helm/polydra/files/acceleratorconfigs.yaml"
    api.ensure(CRDS, yaml.safe_load(file.read_text()))
    wait_until_served(api)


def wait_until_served(api: Api) -> None:
    api.wait_until_served(CONFIGS)


class Config:
    def __init__(self, api: Api, name: str, **spec: Any) -> None:
        self.api, self.name, self.path = api, name, f"{CONFIGS}/{name}"
        kind: Object = {"apiVersion": "polydra.dev/v1alpha1", "kind": "AcceleratorConfig"}
        body: Object = {**kind, "metadata": {"name": name}, "spec": spec}
        api.create(f"{CONFIGS}?fieldValidation=Strict", body)

    def change(self, **spec: Any) -> None:
        self.api.patch(f"{self.path}?fieldValidation=Strict", {"spec": spec})

    def change_policy(self, **policy: Any) -> None:
        self.change(rollout={"upgradePolicy": policy})

    def _current(self, *keys: str) -> Object:
        """Empty until it speaks of the present spec."""
        stored = self.api.get(self.path)
        part = stored
        for key in keys:
            part = part.get(key, {})
        return part if part.get("observedGeneration") == stored["metadata"]["generation"] else {}

    @property
    def status(self) -> Object:
        return self._current("status")

    @property
    def rollout(self) -> Object:
        return self._current("status", "rollout")

    def problems(self) -> dict[str, str] | None:
        """The message of each condition that holds, other than Ready."""
        conditions = self.status.get("conditions")
        if not conditions:
            return None
        holding = (c for c in conditions if c["status"] == "True" and c["type"] != "Ready")
        return {c["type"]: c["message"] for c in holding}

    def wait_for_problems(self, *types: str) -> str:
        """Returns their messages."""

        def kinds() -> set[str] | None:
            found = self.problems()
            return None if found is None else set(found)

        wait_until_equal(kinds, set(types))
        return "\n".join((self.problems() or {}).values())

    def wait_for_rollout(self, state: str, timeout: float = 30, **counts: int) -> Object:
        wanted: Object = {"state": state, **counts}
        try:
            return wait_for(
                lambda: found if (found := self.rollout).items() >= wanted.items() else None,
                timeout=timeout,
            )
        except TimeoutError:
            raise AssertionError(f"{self.rollout}, not {wanted}") from None

    def delete(self) -> None:
        self.api.delete(self.path)
