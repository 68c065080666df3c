"""Asks a node's agent for maintenance through the API server, and reads its answer."""

import json
import time
import uuid
from typing import Any

from .node import Node
from .waiting import wait_for


def ask(node: Node, action: str, device: str, age: float = 0, **more: Any) -> str:
    """Leaves a request on the Node as the kubectl plugin does, and returns its id."""
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age))
    request = {"id": uuid.uuid4().hex, "action": action, "device": device, "time": when}
    key = f"{'reset' if action == 'reset' else 'cordon'}.polydra.dev/{device}"
    annotations = {key: json.dumps({**request, "by": "ana", **more})}
    node.api.patch(f"/api/v1/nodes/{node.name}", {"metadata": {"annotations": annotations}})
    return request["id"]


def answer_to(node: Node, request: str) -> Any:
    path = f"/api/v1/namespaces/default/events/polydra-maintenance.{request}"
    event = wait_for(lambda: node.api.find(path), "the agent's answer")
    return json.loads(event["metadata"]["annotations"]["polydra.dev/maintenance-answer"])
