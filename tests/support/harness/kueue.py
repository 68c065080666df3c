"""A real Kueue, with its webhooks, from a checkout in which bin/manager has been built."""

import os
import subprocess
from pathlib import Path

import yaml

from .accelerator_config import CRDS
from .api import Api, Object
from .api_server import Authority, free_port, inline
from .program import clean_environment
from .waiting import wait_for

KUEUE = "/apis/kueue.x-k8s.io/v1beta2"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
USED = {"jobs", "workloads", "clusterqueues", "resourceflavors"}
# Kueue reads its metrics' certificate from a fixed path, so it gets an /etc of its own.
WITH_OWN_ETC = """mount -t tmpfs tmpfs /etc && mkdir -p /etc/kueue/metrics &&
    ln -s "$0" /etc/kueue/metrics/certs && exec "$@" """


class Kueue:
    def __init__(self, checkout: Path, root: Path, api: Api, configuration: Object) -> None:
        self._api, self._installed = api, list[str]()
        components, port = checkout / "config/components", free_port()
        for file in sorted(components.glob("crd/bases/*.yaml")):
            crd = yaml.load(file.read_text(), yaml.CSafeLoader)
            self._install(CRDS, crd)
        api.wait_until_served(f"{KUEUE}/workloads")

        authority = Authority(root / "kueue")
        authority.issue("tls")
        on_loopback = {
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(authority.directory)},
            "metrics": {"bindAddress": "0"},
            "health": {"healthProbeBindAddress": f"127.0.0.1:{free_port()}"},
            "leaderElection": {"leaderElect": False},
            "internalCertManagement": {"enable": False},
            # That server listens on every address, and keeps its certificate in /visibility.
            "featureGates": {**configuration["featureGates"], "VisibilityOnDemand": False},
        }
        (root / "kueue.yaml").write_text(yaml.safe_dump({**configuration, **on_loopback}))
        command = [str(checkout / "bin/manager"), f"--config={root}/kueue.yaml"]
        self._log = root / "kueue.log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                ["unshare", "--mount", "sh", "-c", WITH_OWN_ETC, authority.directory, *command],
                env=clean_environment({"KUBECONFIG": os.environ["KUBECONFIG"], "HOME": str(root)}),
                stdout=log,
                stderr=log,
            )

        for one in yaml.safe_load_all((components / "webhook/manifests.yaml").read_text()):
            one["webhooks"] = [w for w in one["webhooks"] if w["rules"][0]["resources"][0] in USED]
            for webhook in one["webhooks"]:
                url = f"https://127.0.0.1:{port}{webhook['clientConfig']['service']['path']}"
                webhook["clientConfig"] = {"url": url, "caBundle": inline(authority.certificate)}
            self._install(f"{ADMISSION}/{one['kind'].lower()}s", one)

    def _install(self, collection: str, one: Object) -> None:
        self._api.create(collection, one)
        self._installed.append(f"{collection}/{one['metadata']['name']}")

    def wait_until_serving(self) -> None:
        def serving() -> bool:
            assert self._process.poll() is None, self._log.read_text()[-3000:]
            return "Serving webhook server" in self._log.read_text()

        wait_for(serving, "Kueue to serve its webhooks")

    def stop(self) -> None:
        """Its objects go first, since only Kueue removes their finalizers."""
        try:
            kinds = "workloads,localqueues,clusterqueues,resourceflavors"
            subprocess.run(["kubectl", "delete", kinds, "--all", "--timeout=30s"], check=True)
        finally:
            self._process.kill()
            self._process.wait()
            print(self._log.read_text()[-6000:])
            for path in reversed(self._installed):
                self._api.delete(path)
