"""Sending events to an AeroGraph collector: a bounded queue, and a thread that posts it in batches."""

import re
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import urlsplit

from guardrails.audit.errors import AuditError
from guardrails.terminal import printable
from guardrails.tracing.process_hooks import register

MAX_BODY_BYTES = 2_000_000
MAX_QUEUE_BYTES = 32 * 2**20
"""An event that does not fit is dropped."""
BATCH_SECONDS = 0.25
"""How long to wait for more events before sending a batch."""
REQUEST_SECONDS = 5.0
MAX_EXPLANATION_BYTES = 2000

_ROUTE = "/v1/events"
_CONNECTIONS: dict[str, type[HTTPConnection]] = {"http": HTTPConnection, "https": HTTPSConnection}


class Collector:
    """A collector client. It uses no proxy, follows no redirect and never retries, since span ids must be unique."""

    def __init__(self, endpoint: str, headers: Mapping[str, str]) -> None:
        try:
            url = urlsplit(endpoint.strip())
            self._connect = _CONNECTIONS[url.scheme]
            self._host, self._port = url.hostname or "", url.port or self._connect.default_port
        except (AttributeError, KeyError, ValueError):
            self._host = ""
        if not self._host or url.query or url.fragment or not re.fullmatch("[!-~]+", endpoint.strip()):
            raise AuditError("`endpoint` must be a collector's address, such as `http://localhost:4317`")
        if url.username is not None:
            raise AuditError("`endpoint` cannot hold a user or password; give credentials in `headers`")
        for name, value in headers.items():
            if not (isinstance(value, str) and re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value}", re.ASCII)):
                raise AuditError(f"the header `{name}` must be one line of ASCII text")
        self._route = url.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE
        self._headers = {**headers, "Content-Type": "application/json"}
        self.reset_after_fork()
        register(self)  # its queue can outlive its recorder

    def reset_after_fork(self) -> None:
        """Start with an empty queue. After a fork, the sender thread is gone and the parent sends what was queued."""
        self.dropped = 0
        self.last_error: str | None = None
        self._changed = threading.Condition()
        self._queue: deque[bytes] = deque()
        self._queued_bytes = self._in_flight = self._flushers = 0
        self._has_sender = False

    def put(self, events: list[bytes]) -> None:
        """Queue events without waiting for the collector."""
        with self._changed:
            for event in events:
                if len(event) + 2 > MAX_BODY_BYTES:
                    self._drop(1, "an event is larger than a collector takes")
                elif self._queued_bytes + len(event) > MAX_QUEUE_BYTES:
                    self._drop(1, "the queue for the collector is full")
                else:
                    self._queue.append(event)
                    self._queued_bytes += len(event)
            self._start_sender()

    def flush(self, timeout: float) -> bool:
        with self._changed:
            self._start_sender()
            self._flushers += 1
            self._changed.notify_all()
            try:
                return self._changed.wait_for(lambda: not self._queue and not self._in_flight, timeout)
            finally:
                self._flushers -= 1

    def close(self, timeout: float) -> None:
        """Count as dropped whatever the collector has not accepted after `timeout` seconds."""
        if self.flush(timeout):
            return
        with self._changed:
            self._drop(len(self._queue) + self._in_flight, "the collector did not answer before the recorder closed")
            self._queue.clear()
            self._queued_bytes = self._in_flight = 0

    def _drop(self, count: int, cause: str) -> None:
        if count:
            self.dropped += count
            self.last_error = cause

    def _start_sender(self) -> None:
        if self._queue and not self._has_sender:
            try:
                threading.Thread(target=self._send_all, name="guardrails-tracing", daemon=True).start()
            except RuntimeError:  # the process is at its thread limit, or exiting; the events stay queued
                return
            self._has_sender = True

    def _send_all(self) -> None:
        while batch := self._next_batch():
            failure = self._post(b"[%b]" % b",".join(batch))
            with self._changed:
                if failure:
                    self._drop(self._in_flight, failure)
                self._in_flight = 0
                self._changed.notify_all()

    def _next_batch(self) -> list[bytes]:
        with self._changed:
            self._changed.wait_for(lambda: self._flushers or self._queued_bytes >= MAX_BODY_BYTES, BATCH_SECONDS)
            batch, size = [], 1
            while self._queue and (size := size + len(self._queue[0]) + 1) <= MAX_BODY_BYTES:
                batch.append(self._queue.popleft())
            self._queued_bytes -= sum(map(len, batch))
            self._in_flight, self._has_sender = len(batch), bool(batch)
            return batch

    def _post(self, body: bytes) -> str | None:
        """Post one batch. Returns an error message, or `None` on success."""
        try:
            with closing(self._connect(self._host, self._port, timeout=REQUEST_SECONDS)) as connection:
                connection.request("POST", self._route, body, self._headers)
                with connection.getresponse() as response:
                    return None if 200 <= response.status < 300 else _rejection(response)
        except Exception as error:
            return f"the collector cannot be reached ({type(error).__name__})"


def _rejection(response: HTTPResponse) -> str:
    """With the start of the body, which is where a collector says which field it did not accept."""
    said = ""
    with suppress(OSError, HTTPException):
        said = printable(" ".join(response.read(MAX_EXPLANATION_BYTES).decode(errors="replace").split()))
    return f"the collector answered {response.status}" + (f": {said}" if said else "")
