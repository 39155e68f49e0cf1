"""`Guard`: what an application loads, calls and decorates its tools with.

What only some guards use is imported where it is needed, so that the command line starts quickly.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

from guardrails.audit.masking.pseudonyms import SHARED_SALT
from guardrails.durations import to_seconds
from guardrails.engine.active_policies import ActivePolicies
from guardrails.engine.approvals.approvers import AnswerWaiter
from guardrails.engine.approvals.notifications import Notifications
from guardrails.engine.approvals.question_store import DEFAULT_QUESTION_TTL
from guardrails.engine.approvals.workflow import Approvals
from guardrails.engine.core import GuardCore, answer_to, statuses
from guardrails.engine.decide.runner import QuestionSettings
from guardrails.engine.hooks import Context
from guardrails.engine.storage import AuditOption, Default, StateOption, StateView, open_log, open_state
from guardrails.engine.tools.schemas import schemas_by_name
from guardrails.engine.watcher import Watcher
from guardrails.errors import GuardrailsError
from guardrails.events import Decision
from guardrails.home import home_path
from guardrails.state import Question, StateManager
from guardrails.state.question import Status

if TYPE_CHECKING:
    from guardrails.audit import AuditLog
    from guardrails.engine.metrics import Metrics
    from guardrails.host.binding import Approver
    from guardrails.host.decorator import ToolDecorator
    from guardrails.sensitive import Kind

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Length = str | float | timedelta


class Guard(GuardCore):
    """Judges the events of an agent loop against policies. Safe under threads and after a fork."""

    def __init__(self, active: ActivePolicies) -> None:
        """Use `Guard.load`."""
        super().__init__(active)
        self._manager = active.manager
        self._watcher: Watcher | None = None
        self._notifications: Notifications | None = None
        self._metrics: Metrics | None = None

    @classmethod
    def load(
        cls,
        *sources: str | os.PathLike[str],
        tools: Iterable[Any] | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        kinds: Iterable["Kind"] = (),
        audit: AuditOption = Default.IN_HOME,
        state: StateOption = Default.IN_HOME,
        watch: bool = False,
        clock: Callable[[], float] = time.time,
        state_idle: _Length | None = None,
        question_ttl: _Length = DEFAULT_QUESTION_TTL,
        on_question: Callable[[Question], object] | None = None,
        revision: str | Callable[[], str] | None = None,
        metrics: Any = False,
    ) -> "Guard":
        """Load files, folders and `pack:NAME`. Raises `PolicyError` with every mistake in them.

        `tools` are functions or `{name, parameters}` definitions: arguments are converted to fit them, and rules are
        checked against them. `functions` can be called from rules. `audit` is a path, a stream, a logger, a list of
        these, an `AuditLog` or `None`. `state` is a path, a URL, `"memory"` or a `Store`. With `watch`, the policies
        are reloaded when their files change. `clock` gives seconds since 1970. `on_question` is called, in the
        background, with each new question. `kinds` are the application's own kinds of sensitive data.
        `revision` labels the policies in the log, for example with their commit; a function is called at each load.
        `metrics` is an OpenTelemetry `MeterProvider`, or `True` for the global one.
        """
        started = time.time_ns()
        own_kinds = _distinct(kinds) if kinds else ()
        schemas = None if tools is None else schemas_by_name(tools)
        active = ActivePolicies(sources, schemas, functions, own_kinds, revision)
        instruments = None
        if metrics:
            from guardrails.engine.metrics import MeasuredRunner, metrics_of

            instruments = metrics_of(metrics)
            active.new_runner = partial(MeasuredRunner, instruments)
        home = home_path() if state is Default.IN_HOME else None
        idle = None if state_idle is None else _seconds("state_idle", state_idle)
        manager = StateManager(open_state(state), clock, idle, own_kinds)
        log = open_log(audit)
        # The default store is not created just for this, and a log file's salt serves the processes of one machine.
        if log is not None and (home is None or (active.policies.trackers and not log.paths)):
            log.pseudonyms.share(partial(manager.shared_secret, SHARED_SALT))
        if log is not None and own_kinds:
            log.add_kinds(own_kinds)
        notify = None if on_question is None else _notifications(on_question, active, log, own_kinds)
        active.start(manager, home, log, QuestionSettings(_seconds("question_ttl", question_ttl), notify))
        guard = cls(active)
        guard._notifications = notify
        if instruments is not None:
            instruments.guards.add(active)
            guard._metrics = instruments
        if watch:
            guard._watcher = Watcher(active, started)
        return guard

    def questions(self, approver: Any = None, status: Status | None = "open") -> list[Question]:
        """The questions with this status (`None` for all), oldest first. Raises `StateError`.

        With `approver`, a name or a map with an `id`, only those that this person may answer, or has answered.
        """
        return Approvals(self._active.runner).questions(approver, statuses(status))

    def answer(self, question: Decision | str, *, approved: bool, by: Any, note: str | None = None) -> Question:
        """Record one person's answer. Nothing is spent or run until the call is resumed.

        `by` is a name, or a map with an `id`, which `approvers.when` reads as `approver`. Raises `AnswerError` if that
        person may not answer or the question is closed.
        """
        return Approvals(self._active.runner).answer(answer_to(question, approved, by, note))

    def wait_for_answer(self, timeout: _Length) -> "Approver":
        """An approver that waits, for at most `timeout`, until the question has been answered from elsewhere."""
        return AnswerWaiter(
            lambda question: Approvals(self._active.runner).find(question), _seconds("timeout", timeout)
        )

    @property
    def digest(self) -> str:
        """Identifies the policies in force. Records hold it as `policy`, and `guardrails check --json` prints it."""
        return self._active.policies.digest

    @property
    def revision(self) -> str | None:
        """The label of the policies in force. A fixed one is dropped when a reload changes them."""
        return self._active.policies.revision

    @property
    def state(self) -> StateView:
        return StateView(self._manager, self._active.runner)

    def reload(self, *, allow_removed: bool = False) -> bool:
        """Load the same sources again, keeping state. False if that failed and the policies in force were kept.

        A file that has gone from a folder is a failure too, unless `allow_removed` says that it is meant.
        """
        return self._active.reload(allow_removed)

    @property
    def reload_error(self) -> GuardrailsError | None:
        """Why the latest reload kept the old policies, if it did."""
        return self._active.reload_error

    def close(self) -> None:
        """Stop watching the policy files, and close the store and the log. Nothing is buffered, so this is optional."""
        if self._watcher is not None:
            self._watcher.stop()
        if self._notifications is not None:
            self._notifications.flush()
        if self._metrics is not None:
            self._metrics.guards.discard(self._active)
        self._manager.store.close()
        self._active.close_log()

    @overload
    def tool(self, function: _Function) -> _Function: ...

    @overload
    def tool(
        self, *, name: str | None = None, approver: "Approver | None" = None, session: Any = None, context: Any = None
    ) -> Callable[[_Function], _Function]: ...

    def tool(self, function: Any = None, **options: Any) -> Any:
        """Guard a plain function, sync or async. A refused call returns the refusal, and the function does not run.

        `session` and `context` are values, or functions that give them; `guard.session` supplies them otherwise.
        """
        if isinstance(function, str):
            function, options["name"] = None, function
        if function is None:
            return lambda function: self._decorator.wrap(self, function, **options)
        return self._decorator.wrap(self, function, **options)

    @cached_property
    def _decorator(self) -> "ToolDecorator":
        from guardrails.host.decorator import ToolDecorator

        return ToolDecorator()

    def session(self, session: Any, context: Context = None) -> AbstractContextManager[None]:
        """Inside this `with` block, events from adapters and `@guard.tool` are judged in that session and context."""
        from guardrails.host.caller import session_scope

        return session_scope(session, context)


def _distinct(kinds: Iterable["Kind"]) -> tuple["Kind", ...]:
    from guardrails.sensitive.kinds import by_name

    return tuple(by_name(kinds).values())


def _notifications(
    on_question: Any, active: ActivePolicies, log: "AuditLog | None", kinds: Iterable["Kind"]
) -> Notifications:
    from guardrails.audit.masking.masker import Masker

    if not callable(on_question):
        raise GuardrailsError("`on_question` must be a function of the question")
    if isinstance(masker := getattr(on_question, "masker", None), Masker):
        on_question.masker = masker.joined(log.masker if log else Masker(kinds, (), masker.pseudonyms))

    def log_failure(question: Question, error: str) -> None:
        active.runner.note("notification_failed", active.manager.clock(), question=question.id, error=error)

    return Notifications(on_question, log_failure)


def _seconds(option: str, length: _Length) -> float:
    try:
        return to_seconds(length)
    except (ValueError, TypeError) as error:
        raise GuardrailsError(f"`{option}`: {error}") from None
