"""The same fixtures as the cluster suite's, in a cluster that has DNS."""

from e2e.cluster.conftest import api, controllers, node, webhook

__all__ = ["api", "controllers", "node", "webhook"]
