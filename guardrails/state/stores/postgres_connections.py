"""A bounded pool of PostgreSQL connections, whose queries time out even if the server has stopped answering.

psycopg's own `execute` waits without limit, so queries go through its libpq interface, which is also faster.
"""

import os
import selectors
import threading
import time
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from guardrails.state.errors import StateError, UnavailableError
from guardrails.state.stores import base

MAX_CONNECTIONS = 8
"""For each process. A server allows 100 by default."""
TIMEOUT_SECONDS = 2.0
"""For connecting, and for an answer."""

_BINARY = 1
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
# libpq reports why it could not connect only as text, which may quote the URL.
_CAUSES = {
    "password": "did not accept the user name and password",
    "does not exist": "has no such database or user",
    "too many": "has too many connections",
    "starting up": "is still starting",
    "timeout": "did not answer in time",
    "read-only": "is read-only",
    "refused": "cannot be reached: Connection refused",
}


class QueryError(UnavailableError):
    """The server refused a query. The arguments are its message and its SQLSTATE code."""

    def __str__(self) -> str:
        return f"the PostgreSQL state store refused a command: {self.args[0]}"


class Connection:
    def __init__(self, psycopg: ModuleType, options: dict[str, Any]) -> None:
        self._psycopg = psycopg
        self._timeout = float(options["connect_timeout"]) or None
        try:
            self._owner = psycopg.connect(autocommit=True, **options)
        except psycopg.Error as error:
            cause = next((cause for text, cause in _CAUSES.items() if text in str(error)), "cannot be reached")
            raise UnavailableError(f"the PostgreSQL state store {cause}") from None
        self._libpq = self._owner.pgconn
        self._statements: dict[bytes, bytes] = {}
        self._selector = _Selector()
        self._selector.register(self._libpq.socket, selectors.EVENT_READ)

    def query(self, sql: bytes, parameters: Sequence[bytes | None] | None = None) -> list[list[bytes | None]]:
        """The rows of the last statement. Parameters and results are binary. Without any, `sql` may be a script."""
        libpq = self._libpq
        try:
            if parameters is None:
                libpq.send_query(sql)
            else:
                libpq.send_query_prepared(self._prepared(sql), parameters, [_BINARY] * len(parameters), _BINARY)
            result = self._last_result()
        except self._psycopg.Error:
            raise UnavailableError("the PostgreSQL state store cannot be reached: the connection was lost") from None
        columns = range(result.nfields)
        return [[result.get_value(row, column) for column in columns] for row in range(result.ntuples)]

    def is_usable(self) -> bool:
        """An idle connection has something to read only if the server is closing it."""
        return not self._selector.select(0)

    def close(self) -> None:
        self._owner.close()

    def _prepared(self, sql: bytes) -> bytes:
        if (name := self._statements.get(sql)) is None:
            name = b"guardrails_%d" % len(self._statements)
            self._libpq.send_prepare(name, sql)
            self._last_result()
            self._statements[sql] = name
        return name

    def _last_result(self) -> Any:
        libpq = self._libpq
        last: Any = None
        while libpq.flush():
            self._selector.modify(libpq.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._wait()
            self._selector.modify(libpq.socket, selectors.EVENT_READ)
        while True:
            while libpq.is_busy():
                self._wait()
            if (result := libpq.get_result()) is None:
                break
            last = result
        if last.status == self._psycopg.pq.ExecStatus.FATAL_ERROR:
            fields = self._psycopg.pq.DiagnosticField
            message, code = (last.error_field(each) or b"" for each in (fields.MESSAGE_PRIMARY, fields.SQLSTATE))
            raise QueryError(message.decode(errors="replace") or "the connection was lost", code.decode())
        return last

    def _wait(self) -> None:
        if not self._selector.select(self._timeout):
            raise UnavailableError("the PostgreSQL state store did not answer in time")
        self._libpq.consume_input()


class Pool:
    """The connections of one process. A forked child must neither use nor close its parent's."""

    def __init__(self, psycopg: ModuleType, options: dict[str, Any]) -> None:
        self.process = os.getpid()
        self._psycopg, self._options = psycopg, options
        self._idle: list[Connection] = []
        self._free = threading.Semaphore(MAX_CONNECTIONS)
        self._failure: tuple[float, str] = 0, ""

    def take(self) -> tuple[Connection, bool]:
        """A connection, and whether it is new. It must be passed to `give_back`."""
        asked = time.monotonic()
        if not self._free.acquire(timeout=base.WAIT_SECONDS):
            raise UnavailableError(f"the PostgreSQL state store stayed busy for {base.WAIT_SECONDS:g} s")
        try:
            if self._failure[0] > asked:  # a call that waited behind one that timed out does not wait again
                raise UnavailableError(self._failure[1])
            while connection := self._pop():
                if connection.is_usable():
                    return connection, False
                connection.close()
            return Connection(self._psycopg, self._options), True
        except BaseException as error:
            self._release(error)
            raise

    def give_back(self, connection: Connection, error: BaseException | None = None) -> None:
        """After an error the connection is closed, so that a failover leads to the new primary."""
        if error is None:
            self._idle.append(connection)
        else:
            connection.close()
        self._release(error)

    def close(self) -> None:
        while connection := self._pop():
            connection.close()

    def _release(self, error: BaseException | None) -> None:
        if isinstance(error, StateError) and str(error).endswith("in time"):
            self._failure = time.monotonic(), str(error)
        self._free.release()

    def _pop(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
