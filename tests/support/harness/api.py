"""The tests' own access to an API server."""

import base64
import http.client
import json
import ssl
import tempfile
import threading
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from .waiting import wait_for

Object = dict[str, Any]

RESOURCE = "/apis/resource.k8s.io/v1"
CLAIMS = f"{RESOURCE}/namespaces/default/resourceclaims"
SLICES = f"{RESOURCE}/resourceslices"


class ApiError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body}")
        self.status = status


class Api:
    """From a kubeconfig whose one cluster and user hold their certificates inline."""

    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        config = yaml.safe_load(kubeconfig.read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.address = urlsplit(cluster["server"]).netloc
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.tls = ssl.create_default_context(cadata=authority)
        with tempfile.NamedTemporaryFile() as pem:
            for key in ("client-certificate-data", "client-key-data"):
                pem.write(base64.b64decode(user[key]))
            pem.flush()
            self.tls.load_cert_chain(pem.name)
        self._local = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self.address, context=self.tls, timeout=60)

    def request(self, method: str, path: str, body: Object | None = None) -> bytes:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        payload = None if body is None else json.dumps(body).encode()
        for last_try in (False, True):  # The server may have closed an idle connection.
            if not hasattr(self._local, "connection"):
                self._local.connection = self.connect()
            try:
                self._local.connection.request(method, path, payload, {"Content-Type": kind})
                response = self._local.connection.getresponse()
                data: bytes = response.read()
                break
            except (OSError, http.client.HTTPException):
                del self._local.connection
                if last_try:
                    raise
        if response.status >= 300:
            raise ApiError(response.status, data.decode())
        return data

    def get(self, path: str) -> Object:
        return dict(json.loads(self.request("GET", path)))

    def find(self, path: str) -> Object | None:
        try:
            return self.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def wait_until_served(self, collection: str) -> None:
        """For a new CRD, whose storage and discovery each take a moment."""

        def served() -> bool:
            try:
                group = collection.rpartition("/")[0]
                return "items" in self.get(collection) and "resources" in self.get(group)
            except ApiError:
                return False

        wait_for(served, f"{collection} to be served")

    def wait_until_allowed(self, user: str, **attributes: Object) -> None:
        """For a new role or binding, which the authorizer learns of a moment after it is stored."""
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        spec: Object = {"user": user, **attributes}

        def allowed() -> bool:
            return bool(self.create(reviews, {"spec": spec})["status"]["allowed"])

        wait_for(allowed, f"{user} to be allowed")

    def create(self, path: str, body: Object) -> Object:
        return dict(json.loads(self.request("POST", path, body)))

    def ensure(self, path: str, body: Object) -> None:
        """Creates it, unless there is one of that name."""
        try:
            self.create(path, body)
        except ApiError as error:
            if error.status != 409:
                raise

    def patch(self, path: str, body: Object) -> Object:
        return dict(json.loads(self.request("PATCH", path, body)))

    def delete(self, path: str) -> None:
        self.request("DELETE", path)
