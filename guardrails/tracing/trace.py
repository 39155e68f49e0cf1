"""The events of one run, from when they happen to when they may leave.

A host shows text and results before a guard has judged them. So in a guarded run events wait until the run has moved
on, and those inside a model or tool call wait until what that call gave has been judged.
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
from guardrails.tracing.hidden_values import WITHHELD, Concealment
from guardrails.tracing.payloads import PAYLOADS, SCHEMA_VERSION

MAX_WAITING = 1_000
"""Events of one run. Past this the oldest leave, without their content if that is still to be judged."""
MAX_NAME = 256


class Gate:
    """Stands for the judgement on what one model or tool call gave."""

    def __init__(self) -> None:
        self.is_judged = False
        self.is_withheld = False
        self.replacement: Record = {}
        """Masked content that a guard put in the place of the call's own."""


class Draft(NamedTuple):
    envelope: Record
    content: Record
    """Masked, and a copy."""
    facts: Record
    """The part of the payload that is never withheld."""
    gates: tuple[Gate, ...]
    """Of the calls around the event, outermost first."""
    is_result: bool = False


class Trace:
    def __init__(self, masker: Masker, send: Callable[[list[bytes]], None], waits: bool, id: str = "") -> None:
        self.id = id or f"t_{secrets.token_urlsafe(16)}"
        self.waits = waits
        self.masker = masker
        self._send = send
        self._concealment = Concealment(masker)
        self._is_over = False
        self.leave_parent()

    def leave_parent(self) -> None:
        """After a fork, what was waiting is the parent's to send."""
        self._lock = threading.RLock()
        self._waiting: list[Draft] = []

    def masked(self, fields: Record) -> Record:
        """A masked copy. What is masked in it is also looked for in the run's other events."""
        removed = KnownSecrets()
        masked = self.masker.mask(fields, {}, removed)
        if removed:
            with self._lock:
                self._concealment.add_values(removed)
        copy: Record = orjson.loads(orjson.dumps({name: masked[name] for name in fields}))
        return copy

    def name(self, name: object) -> str:
        """A model can make up a tool's name, and put anything in it."""
        masked: str = redact(str(name)[: 16 * MAX_NAME].encode(errors="replace").decode(), self.masker.kinds)
        return masked[:MAX_NAME] or "unnamed"

    def conceal(self, stopped: object, passed: object) -> None:
        if isinstance(stopped, str) and self.waits:
            texts = [str(self.masked({"stopped": text})["stopped"]) for text in (stopped, passed)]
            with self._lock:
                self._concealment.add_text(*texts)

    def add(self, draft: Draft) -> None:
        with self._lock:
            self._waiting.append(draft)
            if self._is_over or not self.waits:
                self.finish()
            elif len(self._waiting) > MAX_WAITING:
                self._emit([self._waiting.pop(0)])

    def release(self) -> None:
        """Send what a guard can no longer object to."""
        with self._lock:
            ready: list[Draft] = []
            waiting: list[Draft] = []
            for draft in self._waiting:
                (ready if all(gate.is_judged for gate in draft.gates) else waiting).append(draft)
            self._waiting = waiting
            self._emit(ready)

    def finish(self) -> None:
        """Send everything, now and from now on."""
        with self._lock:
            drafts, self._waiting, self._is_over = self._waiting, [], True
            self._emit(drafts)

    def _emit(self, drafts: list[Draft]) -> None:
        if drafts:
            self._send([orjson.dumps(self._event(draft)) for draft in drafts])

    def _event(self, draft: Draft) -> Record:
        payload = draft.facts | PAYLOADS[draft.envelope["kind"]](self._content(draft))
        return {"schemaVersion": SCHEMA_VERSION, "traceId": self.id, **draft.envelope, "payload": payload}

    def _content(self, draft: Draft) -> Record:
        blank = dict.fromkeys(draft.content, WITHHELD)
        if self._concealment.is_full:
            return blank
        shut = [gate for gate in draft.gates if gate.is_withheld or not gate.is_judged] if self.waits else []
        if not shut:
            return self._concealment.apply(draft.content)
        is_replaced = draft.is_result and shut == [draft.gates[-1]]
        return blank | self._concealment.apply(shut[0].replacement) if is_replaced else blank
