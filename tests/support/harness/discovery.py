"""Checks HTTP requests against a discovery document, which is how Google describes an API."""

import functools
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from .api import Object

TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


class Violation(Exception):
    """Something that the document does not allow."""


class Discovery:
    def __init__(self, document: Object) -> None:
        self._schemas = document["schemas"]
        self._common_parameters = document["parameters"]
        self._methods = [
            (re.compile("/" + re.sub(r"\{\w+\}", "[^/:]+", method["flatPath"])), method)
            for method in self._methods_in(document)
        ]

    def _methods_in(self, resource: Object) -> Iterator[Object]:
        yield from resource.get("methods", {}).values()
        for child in resource.get("resources", {}).values():
            yield from self._methods_in(child)

    def check_request(self, verb: str, target: str, body: bytes) -> Object:
        """Returns the description of the method that it calls."""
        url = urlsplit(target)
        for pattern, method in self._methods:
            if method["httpMethod"] == verb and pattern.fullmatch(url.path):
                break
        else:
            raise Violation(f"no method is {verb} {url.path}")
        for name, _ in parse_qsl(url.query, keep_blank_values=True):
            parameter = method["parameters"].get(name) or self._common_parameters.get(name, {})
            if parameter.get("location") != "query" or parameter.get("deprecated"):
                raise Violation(f"unknown or deprecated parameter {name}")
        if "request" in method:
            try:
                self._check(json.loads(body), method["request"], "body", sent=True)
            except ValueError as error:
                raise Violation(f"the body is not JSON: {error}") from None
        elif body:
            raise Violation(f"{method['id']} takes no body")
        return method

    def check_response(self, method: Object, body: Object) -> None:
        self._check(body, method["response"], "response", sent=False)

    def _check(self, value: Any, schema: Object, where: str, sent: bool) -> None:
        if sent and schema.get("readOnly"):
            raise Violation(f"{where} is output only")
        if sent and schema.get("deprecated"):
            raise Violation(f"{where} is deprecated")
        schema = self._schemas.get(schema.get("$ref"), schema)
        if schema["type"] == "any":
            return
        if type(value) not in TYPES[schema["type"]]:
            raise Violation(f"{where} is not of type {schema['type']}: {value!r}")
        if value not in schema.get("enum", [value]):
            raise Violation(f"{where} is not in the enum: {value!r}")
        if bits := {"int32": 31, "int64": 63}.get(schema.get("format", "")):
            if not re.fullmatch(r"-?\d+", str(value)) or not -(2**bits) <= int(value) < 2**bits:
                raise Violation(f"{where} is no {schema['format']}: {value!r}")
        elif isinstance(value, list):
            for index, item in enumerate(value):
                self._check(item, schema["items"], f"{where}[{index}]", sent)
        elif isinstance(value, dict):
            self._check_members(value, schema, where, sent)

    def _check_members(self, value: Object, schema: Object, where: str, sent: bool) -> None:
        properties = schema.get("properties", {})
        for name, item in value.items():
            described = properties.get(name) or schema.get("additionalProperties")
            if described is None:
                raise Violation(f"{where}.{name} is an unknown field")
            self._check(item, described, f"{where}.{name}", sent)
        for name, described in properties.items():
            # Some fields that `name` has replaced are still described as required.
            required = described.get("description", "").startswith("Required.")
            if required and not described.get("deprecated") and name not in value:
                raise Violation(f"{where}.{name} is required")


@functools.cache
def gke_api() -> Discovery:
    path = Path(os.environ.get("POLYDRA_TOOLS", ""), "gke/container.v1beta1.json")
    assert path.is_file(), f"{path} is missing; run tests/setup/install-tools gke"
    return Discovery(json.loads(path.read_text()))
