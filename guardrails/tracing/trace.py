"""Buffering the events of one run until they are safe to send.

A host reports text and results before a guard has checked them. In a guarded run, events are therefore buffered until
the run's next step, and events inside a model or tool call until that call's output has been checked.
"""

import secrets
import threading
from collections.abc import Callable
from typing import NamedTuple

import orjson

from guardrails.audit.masking.known_secrets import KnownSecrets
from guardrails.audit.masking.masker import Masker
from guardrails.audit.record import Record
from guardrails.sensitive import redact
from guardrails.tracing.hidden_values import WITHHELD, HiddenValues
from guardrails.tracing.payloads import PAYLOADS, SCHEMA_VERSION

MAX_WAITING = 1_000
"""The most events buffered for one run. Past this the oldest are sent, without any content that is unchecked."""
MAX_NAME = 256


class Gate:
    """Whether a guard has checked the output of one model or tool call, and whether it withheld that output."""

    def __init__(self) -> None:
        self.is_judged = False
        self.is_withheld = False
        self.replacement: Record = {}
        """The masked content that a guard substituted for the call's output."""


class PendingEvent(NamedTuple):
    envelope: Record
    content: Record
    """A masked copy of the content."""
    facts: Record
    """The part of the payload that is never withheld."""
    gates: tuple[Gate, ...]
    """The gates of the calls that enclose the event, outermost first."""
    is_result: bool = False


class Trace:
    def __init__(self, masker: Masker, send: Callable[[list[bytes]], None], waits: bool, id: str = "") -> None:
        self.id = id or f"t_{secrets.token_urlsafe(16)}"
        self.waits = waits
        self.masker = masker
        self._send = send
        self._hidden_values = HiddenValues(masker)
        self._is_over = False
        self.reset_after_fork()

    def reset_after_fork(self) -> None:
        """Start with an empty buffer. After a fork, the parent sends what was buffered."""
        self._lock = threading.RLock()
        self._waiting: list[PendingEvent] = []

    def masked(self, fields: Record) -> Record:
        """A masked copy of `fields`. The masked values are also hidden in the run's other events."""
        removed = KnownSecrets()
        masked = self.masker.mask(fields, {}, removed)
        if removed:
            with self._lock:
                self._hidden_values.add_values(removed)
        copy: Record = orjson.loads(orjson.dumps({name: masked[name] for name in fields}))
        return copy

    def name(self, name: object) -> str:
        """Mask and truncate a name. A model can invent a tool name that contains anything."""
        masked: str = redact(str(name)[: 16 * MAX_NAME].encode(errors="replace").decode(), self.masker.kinds)
        return masked[:MAX_NAME] or "unnamed"

    def hide_text(self, stopped: object, passed: object) -> None:
        if isinstance(stopped, str) and self.waits:
            texts = [str(self.masked({"stopped": text})["stopped"]) for text in (stopped, passed)]
            with self._lock:
                self._hidden_values.add_text(*texts)

    def add(self, pending: PendingEvent) -> None:
        with self._lock:
            self._waiting.append(pending)
            if self._is_over or not self.waits:
                self.finish()
            elif len(self._waiting) > MAX_WAITING:
                self._emit([self._waiting.pop(0)])

    def release(self) -> None:
        """Send the buffered events that a guard can no longer withhold."""
        with self._lock:
            ready: list[PendingEvent] = []
            waiting: list[PendingEvent] = []
            for pending in self._waiting:
                (ready if all(gate.is_judged for gate in pending.gates) else waiting).append(pending)
            self._waiting = waiting
            self._emit(ready)

    def finish(self) -> None:
        """Send all buffered events, and stop buffering."""
        with self._lock:
            events, self._waiting, self._is_over = self._waiting, [], True
            self._emit(events)

    def _emit(self, events: list[PendingEvent]) -> None:
        if events:
            self._send([orjson.dumps(self._event(pending)) for pending in events])

    def _event(self, pending: PendingEvent) -> Record:
        payload = pending.facts | PAYLOADS[pending.envelope["kind"]](self._content(pending))
        return {"schemaVersion": SCHEMA_VERSION, "traceId": self.id, **pending.envelope, "payload": payload}

    def _content(self, pending: PendingEvent) -> Record:
        blank = dict.fromkeys(pending.content, WITHHELD)
        if self._hidden_values.is_full:
            return blank
        blocking = [gate for gate in pending.gates if gate.is_withheld or not gate.is_judged] if self.waits else []
        if not blocking:
            return self._hidden_values.apply(pending.content)
        is_replaced = pending.is_result and blocking == [pending.gates[-1]]
        return blank | self._hidden_values.apply(blocking[0].replacement) if is_replaced else blank
