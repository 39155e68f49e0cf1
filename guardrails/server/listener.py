"""Listening on a port, and running the workers with uvicorn."""

import socket
import sys
from collections.abc import Callable
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from guardrails.errors import GuardrailsError
from guardrails.server.connection import MAX_CONNECTIONS, Connection

SHUTDOWN_SECONDS = 20


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise GuardrailsError(f"cannot listen on {host}, port {port}: {error}") from None


def configure(make_app: Callable[[], Any], **options: Any) -> uvicorn.Config:
    """With several `workers`, each calls `make_app`, which must be picklable."""
    return uvicorn.Config(
        make_app,
        factory=True,
        http=Connection,
        ws="none",
        lifespan="on",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
        **options,
    )


def serve(config: uvicorn.Config, listening: socket.socket) -> None:
    """Until SIGINT or SIGTERM. Requests that have begun are finished first."""
    if sys.platform != "win32":
        import resource

        # The usual limit of 1,024 open files would let connections leave none for the log and the store.
        (soft, hard), wanted = resource.getrlimit(resource.RLIMIT_NOFILE), 4 * MAX_CONNECTIONS
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < wanted else wanted, hard))
    if config.workers > 1:
        Multiprocess(config, sockets=[listening]).run()
    else:
        uvicorn.Server(config).run([listening])
