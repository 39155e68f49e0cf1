"""The resident process of `guardrails hook`. It keeps the package and the policies loaded between events.

It judges one event at a time, since each event brings its own environment and working directory.
"""

import argparse
import gc
import io
import marshal
import os
import socket
import sys
import time
from collections.abc import Iterable
from contextlib import redirect_stderr, suppress
from pathlib import Path

from guardrails.cli.hook_client import GRACE_SECONDS, IDLE_VARIABLE, READY, receive_all

DEFAULT_IDLE_SECONDS = 600
_POLL_SECONDS = 1


def start(name: str, arguments: list[str]) -> None:
    """Listen on `name` in the working directory, and serve it from a detached child of this process."""
    Path(name).unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(name)
        listener.listen()
        if os.fork():
            return
        try:
            _detach(keep=listener.fileno())
            _Server(listener, os.path.abspath(name), arguments).serve()
        finally:
            os._exit(0)


def _detach(keep: int) -> None:
    """Leave the hook's process group, which the host may signal, and close its pipes, which the host waits on."""
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(null, stream)
    for descriptor in {int(name) for name in os.listdir("/dev/fd")} - {0, 1, 2, keep}:
        with suppress(OSError):
            os.close(descriptor)


class _Server:
    def __init__(self, listener: socket.socket, address: str, arguments: list[str]) -> None:
        self._listener, self._address, self._arguments = listener, address, arguments
        self._own_socket = _stamps([address])
        # Taken before the package is imported, so that an upgrade during the import is noticed too.
        self._installation = _installation_paths()
        self._installed = _stamps(self._installation)

    def serve(self) -> None:
        try:
            self._accept_until_idle()
        finally:
            if _stamps([self._address]) == self._own_socket:
                os.unlink(self._address)

    def _accept_until_idle(self) -> None:
        from guardrails.cli import host_setup
        from guardrails.cli.commands import hook

        parser = argparse.ArgumentParser()
        hook.configure(parser)
        self._options, self._guards = parser.parse_args(self._arguments), host_setup.GuardCache()
        idle, last_event = float(os.environ.get(IDLE_VARIABLE) or DEFAULT_IDLE_SECONDS), time.monotonic()
        self._listener.settimeout(_POLL_SECONDS)
        while time.monotonic() - last_event < idle:
            try:
                connection, _ = self._listener.accept()
            except TimeoutError:
                if self._is_outdated():
                    return
                continue
            with connection, suppress(OSError, EOFError):  # the client may have stopped waiting
                if self._is_outdated():
                    return
                self._judge(connection)
            os.chdir("/")
            if not gc.get_freeze_count():
                gc.freeze()  # later collections need not walk the modules and policies
            last_event = time.monotonic()

    def _is_outdated(self) -> bool:
        return _stamps([self._address]) != self._own_socket or _stamps(self._installation) != self._installed

    def _judge(self, connection: socket.socket) -> None:
        from guardrails.cli.commands import hook

        connection.settimeout(GRACE_SECONDS)
        connection.sendall(READY)
        event, environment, folder, deadline = marshal.loads(receive_all(connection))
        if environment != dict(os.environb):
            os.environb.clear()
            os.environb.update(environment)
        os.chdir(folder)

        def send(code: int, out: str) -> None:
            connection.sendall(marshal.dumps((code, out, err.getvalue())))
            connection.shutdown(socket.SHUT_WR)

        with redirect_stderr(io.StringIO()) as err:
            hook.Invocation(self._options, send, self._guards).run(io.BytesIO(event), deadline - time.monotonic())


def _installation_paths() -> list[str]:
    """Python, every file of this package, and the import folders, which change when any package is installed."""
    paths = [sys.executable, *map(os.path.abspath, sys.path)]
    for folder, folders, files in os.walk(Path(__file__).parents[1], followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__"]
        paths += [os.path.join(folder, name) for name in files]
    return paths


def _stamps(paths: Iterable[str]) -> list[tuple[int, int, int] | None]:
    stamps: list[tuple[int, int, int] | None] = []
    for path in paths:
        try:
            status = os.stat(path)
            stamps.append((status.st_ino, status.st_size, status.st_ctime_ns))
        except OSError:
            stamps.append(None)
    return stamps
