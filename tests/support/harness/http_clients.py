"""HTTP clients that are slow, idle or endless, for a port on loopback."""

import contextlib
import resource
import socket
import ssl
import threading
from collections.abc import Iterator

MIB = 1 << 20
POST = b"POST %s HTTP/1.1\r\nContent-Type: application/json\r\n"
# How each starts, and what it then repeats.
ENDLESS_REQUESTS = {
    "short headers": (b"", b"a: b\r\n" * 10_000),
    "one header": (b"X: ", b"x" * 65_536),
    "chunks": (b"Transfer-Encoding: chunked\r\n\r\n", b"10000\r\n" + b"x" * 65_536 + b"\r\n"),
    "trailers": (b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"a: b\r\n" * 10_000),
    "a declared body": (b"Content-Length: 1000000000\r\n\r\n", b"x" * 65_536),
}


def connect(port: int, tls: ssl.SSLContext | None = None) -> socket.socket:
    plain = socket.create_connection(("127.0.0.1", port), timeout=20)
    return tls.wrap_socket(plain, server_hostname="127.0.0.1") if tls else plain


def bytes_taken(connection: socket.socket, start: bytes, filler: bytes) -> int:
    """How much can be sent until the server hangs up, or 300 MiB if it does not."""
    sent = 0
    with connection, contextlib.suppress(ConnectionError, ssl.SSLError):
        connection.sendall(start)
        while sent < 300 * MIB:
            connection.sendall(filler)
            sent += len(filler)
    return sent


@contextlib.contextmanager
def crowd(port: int, start: bytes, tls: ssl.SSLContext | None = None) -> Iterator[None]:
    """1,000 connections that send nothing, and 100 that add a byte to a header twice a second."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as stack:
        for _ in range(1000):
            stack.enter_context(connect(port))
        slow = [stack.enter_context(connect(port, tls)) for _ in range(100)]
        for connection in slow:
            connection.sendall(start + b"X: ")
        done = threading.Event()

        def trickle() -> None:
            while not done.wait(0.5):
                for connection in slow:
                    with contextlib.suppress(OSError):
                        connection.sendall(b"x")

        thread = threading.Thread(target=trickle)
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield
