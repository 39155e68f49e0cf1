"""`FlightRecorder`: it owns the outputs, tracks open runs and assigns each decision to a run."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from typing import Any, TypeVar

from guardrails.audit.chain import key_from_environment
from guardrails.audit.errors import AuditError
from guardrails.audit.masking.masker import Masker
from guardrails.audit.masking.pseudonyms import Pseudonyms
from guardrails.audit.observer import Observer
from guardrails.audit.record import Record
from guardrails.events import Decision
from guardrails.sensitive import KINDS, Kinds
from guardrails.tracing.collector import Collector
from guardrails.tracing.decisions import add_decision, hide_blocked_text, known_call, note_of
from guardrails.tracing.process_hooks import CLOSE_SECONDS, register, register_worker_exit
from guardrails.tracing.spans import Span, ToolSpan
from guardrails.tracing.trace import Trace
from guardrails.tracing.trace_file import TraceFile

MAX_OPEN_RUNS = 10_000
"""Past this many, the oldest run is treated as abandoned and its buffered events are sent."""

_Span = TypeVar("_Span", bound=Span)


class FlightRecorder(Observer):
    """Records runs to the file `path`, to the collector at `endpoint`, or to both. It never raises into a run.

    Give it to a host through `guardrails.adapters.recording`, and to a guard as `audit=`. It masks `kinds` and
    `mask_paths`, and whatever that guard's log masks. What the guard withholds is left out, unless `keep_withheld`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        endpoint: str | None = None,
        headers: Mapping[str, str] | None = None,
        mask_paths: Iterable[str] = (),
        kinds: Kinds = KINDS,
        keep_withheld: bool = False,
    ) -> None:
        if path is None and endpoint is None:
            raise AuditError("a flight recorder needs a file, or a collector's `endpoint`")
        self._masker = Masker(kinds, mask_paths, Pseudonyms(key_from_environment(), None))
        self._collector = None if endpoint is None else Collector(endpoint, headers or {})
        self._outputs = [each for each in (None if path is None else TraceFile(path), self._collector) if each]
        self._keep_withheld = keep_withheld
        self._waits = False
        self._lock = threading.Lock()
        self._runs: dict[Span, str | None] = {}
        self._sessions: dict[str | None, dict[Span, None]] = {}
        self._failures = 0
        self._last_failure: str | None = None
        self.running: ContextVar[Span | None] = ContextVar("guardrails_span", default=None)
        """For adapters: the span that the current task is in."""
        self.locators: frozenset[Callable[[FlightRecorder], Span | None]] = frozenset()
        """For adapters: functions that find the current span in a host-specific way."""
        register(self)

    @property
    def dropped(self) -> int:
        """How many events this process could not record or deliver, counted for each output."""
        return self._failures + sum(output.dropped for output in self._outputs)

    @property
    def last_error(self) -> str | None:
        """Why events were dropped, if any were."""
        return next(filter(None, [*(output.last_error for output in self._outputs), self._last_failure]), None)

    def flush(self, timeout: float = CLOSE_SECONDS) -> bool:
        """Wait for the collector's queue to empty. False if `timeout` seconds were not enough."""
        return self._collector is None or self._collector.flush(timeout)

    def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Send the events of unfinished runs too, and count as dropped what is left after `timeout` seconds.

        This is called automatically when the process exits. The recorder can still be used afterwards.
        """
        for run in list(self._runs):
            self._end_run(run)
        if self._collector is not None:
            self._collector.close(timeout)

    def __enter__(self) -> "FlightRecorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """For adapters: an exception in this block is counted as a dropped event and does not reach the run."""
        try:
            yield
        except Exception as error:
            self._failures += 1
            self._last_failure = f"an event could not be recorded ({type(error).__name__})"

    def current(self) -> Span | None:
        """The innermost open span of the calling code."""
        spans = []
        for span in (self.running.get(), *(locate(self) for locate in self.locators)):
            while span is not None and not span.is_open:
                span = span.parent
            if span is not None:
                spans.append(span)
        return max(spans, key=lambda span: span.started, default=None)

    def open(
        self, kind: type[_Span], parent: Span | None, name: object, id: str | None = None, session: Any = None
    ) -> _Span:
        """For adapters: open a span. With no parent it starts a trace, and `session` is the guard's session id."""
        if parent is not None:
            return kind(parent.trace, parent, name, id)
        run = kind(Trace(self._masker, self._send, self._waits), None, name, id)
        register_worker_exit(os.getpid())
        run.on_end = lambda: self._end_run(run)
        with self._lock:
            key = self._runs[run] = None if session is None else str(session)
            self._sessions.setdefault(key, {})[run] = None
            abandoned = next(iter(self._runs)) if len(self._runs) > MAX_OPEN_RUNS else None
        if abandoned is not None:
            self._end_run(abandoned)
        return run

    def open_tool(self, parent: Span | None, tool: str, args: Any, call_id: Any, id: str | None = None) -> ToolSpan:
        """For adapters: open the span of a call that is about to run, or reuse the one that a decision opened."""
        call = parent.tools.get((tool, call_id)) if parent else None
        if call is None or call.is_running or call.is_refused:
            call = self.open(ToolSpan, parent, tool, id)
            call.start(tool, args, call_id)
        call.run()
        return call

    def join(self, masker: Masker) -> None:
        self._masker = self._masker.joined(masker)
        self._waits = not self._keep_withheld

    def observe(self, record: Record, decision: Decision) -> None:
        with self.shielded():
            spans = [span] if (span := self.current()) else self._spans_in_session(decision)
            for span in spans:
                hide_blocked_text(record, decision, span.trace)
            if spans:
                add_decision(record, decision, spans[-1])
            else:
                trace = Trace(self._masker, self._send, False, _trace_of_session(record["session"]))
                trace.add(note_of(record, None, trace))

    def _spans_in_session(self, decision: Decision) -> list[Span]:
        """The span that made the decision's tool call, or else the session's open runs, most likely last."""
        with self._lock:
            runs = [] if decision.session is None else list(self._sessions.get(str(decision.session), ()))
        within = list(runs)
        for span in within:
            if decision.call_id is not None and known_call(decision, span):
                return [span]
            within += list(span.children)
        return runs

    def _end_run(self, run: Span) -> None:
        with self._lock:
            if run in self._runs:
                key = self._runs.pop(run)
                del self._sessions[key][run]
                if not self._sessions[key]:
                    del self._sessions[key]
        with self.shielded():
            run.trace.finish()

    def _send(self, events: list[bytes]) -> None:
        register_worker_exit(os.getpid())
        for output in self._outputs:
            output.put(events)

    def reset_after_fork(self) -> None:
        """Called in the child after a fork."""
        self._lock = threading.Lock()
        for run in self._runs:
            run.trace.reset_after_fork()


def _trace_of_session(session: Any) -> str:
    """Decisions made outside any recorded run share a trace for each (masked) session."""
    return "" if session is None else "t_" + blake2b(str(session).encode(), digest_size=16).hexdigest()
