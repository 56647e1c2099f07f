"""Running the application under uvicorn."""

import asyncio
import importlib.util
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
import uvicorn

from gvf import limits
from gvf.api.app import create_app
from gvf.api.http import events
from gvf.learners.compiling import workers
from gvf.learners.linear.kernels import threads
from gvf.service.backend import Backend, LocalBackend
from gvf.service.observability.logging import configure_logs
from gvf.service.settings import Settings
from gvf.service.stores import open_store
from gvf.service.stores.base import StoreError
from gvf.service.supervisor import Supervisor

_GOODBYE_SECONDS = 0.2
_REQUESTS_SECONDS = 5
_UNSENT_BYTES = 2**16
_PROGRESS_SECONDS = 5.0


class CannotStart(Exception):
    """The reason, in words for whoever started the server."""


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn waits for every response to end, and a subscription would not."""
        subscribers: list[Any] = []
        for connection in self.server_state.connections:
            if subscription := (getattr(connection, "scope", None) or {}).get(events.SCOPE_KEY):
                subscription.end()
                subscribers.append(connection)
        stopping = asyncio.create_task(super().shutdown(sockets))
        await asyncio.wait([stopping], timeout=_GOODBYE_SECONDS)
        for connection in self.server_state.connections.intersection(subscribers):  # These have stopped reading.
            connection.transport.abort()
        await asyncio.wait([stopping], timeout=_REQUESTS_SECONDS - 2 * _GOODBYE_SECONDS)
        # These may yet be journalled. A 503 would say that they were not, and have them sent twice.
        for connection in list(self.server_state.connections):
            if (getattr(connection, "scope", None) or {}).get("method") == "POST":
                connection.transport.abort()
        await stopping


def serve(settings: Settings) -> None:
    configure_logs()
    # A horde that is busy in Python then holds up another's reply for 0.2 ms at a time, not 5.
    sys.setswitchinterval(0.0002)
    threads.use(settings.threads)
    listener = _listen(settings)
    backend = _backend(settings)
    try:
        supervisor = Supervisor(open_store(settings.store, settings.fsync, settings.volatile_store), settings, backend)
        workers.show_progress = _logging_progress
        workers.is_serving = lambda: supervisor.registry.not_ready is None
        server = _Server(_configure(supervisor, settings))
        supervisor.start(on_failure=lambda: setattr(server, "should_exit", True))
    except StoreError as error:
        raise CannotStart(f"--store: {error}") from error
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"{'https' if settings.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}"
    structlog.get_logger().info("listening", url=url)
    server.run([listener])
    if supervisor.failure:
        raise CannotStart(supervisor.failure)


@contextmanager
def _logging_progress() -> Iterator[Callable[[int], None]]:
    log, kernels = structlog.get_logger(), 0
    started = logged = time.monotonic()

    def advance(more: int) -> None:
        nonlocal kernels, logged
        kernels += more
        if (now := time.monotonic()) >= logged + _PROGRESS_SECONDS:
            log.info("still compiling", kernels=kernels, seconds=round(now - started))
            logged = now

    log.info("compiling", reason="these learners have not run here before; it takes up to a minute")
    yield advance
    log.info("compiled", kernels=kernels, seconds=round(time.monotonic() - started))


def _backend(settings: Settings) -> Backend[Any]:
    if settings.cluster is None:
        return LocalBackend(settings.memory_bytes)
    if importlib.util.find_spec("distributed") is None:
        raise CannotStart("--cluster needs Dask: pip install 'PATH_OF_THE_CLONE[cluster]'")
    from gvf.service.cluster.backend import ClusterBackend
    from gvf.service.cluster.worker_pool import WorkerPool

    return ClusterBackend(WorkerPool(settings.cluster, settings.cluster_timeout_seconds, settings.memory_bytes))


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise CannotStart(f"cannot listen on {settings.host}:{settings.port}: {error.strerror}") from error
    # Connections inherit this, so that one whose robot lost power in mid-request is closed in the end.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    with suppress(AttributeError, OSError):  # The kernel would queue megabytes of old events for a slow subscriber.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    return listener


def _configure(supervisor: Supervisor, settings: Settings) -> uvicorn.Config:
    config = uvicorn.Config(
        create_app(supervisor, settings),
        log_config=None,
        access_log=False,
        ws="websockets-sansio",
        ws_per_message_deflate=False,
        # A frame somewhat over the limit gets a problem that says so. One far over it closes the socket.
        ws_max_size=2 * limits.BODY_BYTES,
        timeout_graceful_shutdown=_REQUESTS_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise CannotStart(f"--tls-cert, --tls-key: expected a PEM certificate and its key: {error}") from error
    if config.ssl:
        # A TLS 1.3 ticket that arrives while a threaded client first writes can hang its handshake.
        config.ssl.num_tickets = 0
    return config
