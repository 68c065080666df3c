"""A stand-in for the metrics service that libtpu runs inside a workload, on loopback."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from .protobuf import message

DUTY_CYCLE = "tpu.runtime.tensorcore.dutycycle.percent"
MEMORY_USED = "tpu.runtime.hbm.memory.usage.bytes"
MEMORY_TOTAL = "tpu.runtime.hbm.memory.total.bytes"
GIB = 1 << 30

# By device id. Or the answer's own bytes; or None, to never answer.
Answer = dict[int, int | float] | bytes | None


def busy(ids: list[int], percent: float = 50.0) -> dict[str, Answer]:
    """Each device is a point busier than the one before, and uses a GiB more."""
    return {
        DUTY_CYCLE: {id_: percent + rank for rank, id_ in enumerate(ids)},
        MEMORY_USED: {id_: (rank + 1) * GIB for rank, id_ in enumerate(ids)},
        MEMORY_TOTAL: dict.fromkeys(ids, 16 * GIB),
    }


def encode(name: str, values: dict[int, int | float]) -> bytes:
    def metric(device: int, value: int | float) -> bytes:
        attribute = message((1, "device-id"), (2, message((3, device))))
        gauge = message((1 if isinstance(value, float) else 2, value))
        return message((1, attribute), (2, message((1, 1_760_000_000))), (3, gauge))

    # Nothing promises an order.
    metrics = [(3, metric(*entry)) for entry in reversed(values.items())]
    return message((1, message((1, name), (2, "A description."), *metrics)))


class TpuWorkload:
    """`answers` are by metric name, and may be replaced at any time."""

    def __init__(
        self, address: str, port: int, answers: dict[str, Answer], gzip: bool = False
    ) -> None:
        self.answers = answers
        self.calls = 0
        service = grpc.method_handlers_generic_handler(
            "tpu.monitoring.runtime.RuntimeMetricService",
            {"GetRuntimeMetric": grpc.unary_unary_rpc_method_handler(self._get)},
        )
        self._server = grpc.server(
            ThreadPoolExecutor(8),
            handlers=[service],
            compression=grpc.Compression.Gzip if gzip else None,
        )
        host = f"[{address}]" if ":" in address else address
        assert self._server.add_insecure_port(f"{host}:{port}") == port
        self._server.start()

    def stop(self) -> None:
        self._server.stop(None).wait()

    def _get(self, request: bytes, context: Any) -> bytes:
        self.calls += 1
        for name, answer in self.answers.items():
            if request != message((1, name)):
                continue
            if answer is None:
                _wait_for_end(context.add_callback)
            return encode(name, answer) if isinstance(answer, dict) else answer or b""
        context.set_code(grpc.StatusCode.NOT_FOUND)
        return b""


def _wait_for_end(add_callback: Callable[[Callable[[], None]], bool]) -> None:
    ended = threading.Event()
    if add_callback(ended.set):
        ended.wait()
