"""The guard."""

import os
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar, overload

from guardrails.durations import to_seconds
from guardrails.engine import decorator
from guardrails.engine.active_policies import ActivePolicies
from guardrails.engine.approvals import questions as approvals
from guardrails.engine.approvals.notes import Notes
from guardrails.engine.decide.judge import new_decision
from guardrails.engine.decide.plans import RuleIndex
from guardrails.engine.decide.verdict import refuse
from guardrails.engine.flow import Approver, in_thread
from guardrails.engine.hooks import Context, Hooks, Reply, call_event
from guardrails.engine.storage import STATE_FILE, AuditOption, Default, StateOption, StateView, open_log
from guardrails.engine.tools.schemas import ToolSchema, schemas_by_name
from guardrails.engine.watcher import Watcher
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, Cause, Decision, Event
from guardrails.home import home_path
from guardrails.policy.problems import Problem
from guardrails.state import DEFAULT_IDLE, Question, StateManager, open_store

if TYPE_CHECKING:
    from guardrails.engine.explain import Explainer

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Length = str | float | timedelta


class Guard(Hooks[Decision]):
    """Judges the events of an agent loop against policies. Safe under threads and after a fork."""

    def __init__(self, active: ActivePolicies, manager: StateManager) -> None:
        """Use `Guard.load`."""
        self._active = active
        self._manager = manager
        self._watcher: Watcher | None = None
        self.aio = AsyncGuard(active, manager)
        """The same hooks, for async code."""
        self.notes = Notes(manager)
        self.decorated: list[ToolSchema] = []
        """The functions under `@guard.tool`."""
        self.reload_error: GuardrailsError | None = None
        """Why the latest reload kept the old policies, if it did."""

    @classmethod
    def load(
        cls,
        *sources: str | os.PathLike[str],
        tools: Iterable[Any] | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        audit: AuditOption = Default.IN_HOME,
        state: StateOption = Default.IN_HOME,
        watch: bool = False,
        clock: Callable[[], float] = time.time,
        state_idle: _Length = DEFAULT_IDLE,
        question_ttl: _Length = approvals.DEFAULT_QUESTION_TTL,
    ) -> "Guard":
        """Load files, folders and `pack:NAME`. Raises `PolicyError` with every mistake in them.

        `tools` are functions or `{name, parameters}` definitions: arguments are converted to fit them, and rules are
        checked against them. `functions` can be called from rules. `audit` is a path, a structlog logger, a list of
        these, an `AuditLog` or `None`. `state` is a path, a `redis://` URL or `"memory"`. With `watch`, the policies
        are reloaded when their files change. `clock` gives seconds since 1970.
        """
        started = time.time_ns()
        active = ActivePolicies(sources, None if tools is None else schemas_by_name(tools), functions)
        if state is None:
            raise GuardrailsError('`state` is a path, a `redis://` URL or "memory"')
        home = home_path() if state is Default.IN_HOME else None
        store = open_store(home_path() / STATE_FILE if isinstance(state, Default) else state)
        manager = StateManager(store, clock, _seconds("state_idle", state_idle))
        active.start(manager, home, open_log(audit), _seconds("question_ttl", question_ttl))
        guard = cls(active, manager)
        if watch:
            guard._watcher = Watcher(guard, active.paths, started)
        return guard

    def _decide(self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None) -> Decision:
        return self._active.runner.decide(hook, tool, event, call_id, schema)

    def take_reply(self, reply: Reply) -> Decision:
        return self._active.runner.take_reply(reply)

    def questions(self) -> list[Question]:
        """The open questions that this guard can resolve, oldest first. Raises `StateError`."""
        names = self._active.runner.names
        return [question for question in self._manager.questions() if approvals.is_ours(question, names)]

    def question_id(self, name: str, *, session: Any, call_id: str) -> str | None:
        """The id of the latest question about a call, whether or not it is still open. Raises `StateError`."""
        found: str | None = self.notes.get(approvals.ticket_for(session, name, call_id))
        return found

    @property
    def explain(self) -> "Explainer":
        """Called like `before_tool`, it shows each rule's values and how the effect is reached, and changes nothing."""
        from guardrails.engine.explain import Explainer

        return Explainer(self._active, self._manager)

    @property
    def state(self) -> StateView:
        return StateView(self._manager, self._active.runner)

    @property
    def index(self) -> RuleIndex:
        """The policies in force, and what applies at each hook."""
        return self._active.runner.index

    def reload(self, *, allow_removed: bool = False) -> bool:
        """Load the same sources again, keeping state. False if that failed and the policies in force were kept.

        A file that has gone from a folder is a failure too, unless `allow_removed` says that it is meant.
        """
        self.reload_error = self._active.reload(allow_removed, self.reload_error)
        if self._watcher is not None:
            self._watcher.paths = self._active.paths
        return self.reload_error is None

    def close(self) -> None:
        """Stop watching the policy files, and let go of the store. Nothing is buffered, so this is optional."""
        if self._watcher is not None:
            self._watcher.stop()
        self._manager.store.close()

    def refuse(
        self,
        hook: str,
        reason: str,
        *,
        tool: Any = None,
        args: Any = None,
        session: Any = None,
        context: Context = None,
        call_id: str | None = None,
    ) -> Decision:
        """For hosts: a logged denial of something that could not be put to the rules."""
        event = call_event(tool, args, session, context)
        if not HOOKS[hook].has_tool:
            del event["tool"], event["args"]
        decision = refuse(new_decision(hook, event), Cause.HOST, reason)
        decision.call_id = call_id
        return self._active.runner.finish(decision)

    def meet_tools(self, schemas: Iterable[ToolSchema]) -> list[Problem]:
        """For hosts: check the rules against tools that have become known, and give what is wrong.

        Each problem is also logged and issued as a `PolicyWarning`, once. A tool whose name a rule all but matches is
        denied from then on, since that rule would otherwise never fire.
        """
        return self._active.meet(schemas)

    @overload
    def tool(self, function: _Function) -> _Function: ...

    @overload
    def tool(
        self, *, name: str | None = None, approver: Approver | None = None, session: Any = None, context: Any = None
    ) -> Callable[[_Function], _Function]: ...

    def tool(self, function: Any = None, **options: Any) -> Any:
        """Guard a plain function, sync or async. A refused call returns the refusal, and the function does not run.

        `session` and `context` are values, or functions that give them; `guard.session` supplies them otherwise.
        """
        if isinstance(function, str):
            function, options["name"] = None, function
        if function is None:
            return lambda function: decorator.guarded(self, function, **options)
        return decorator.guarded(self, function, **options)

    def session(self, session: Any, context: Context = None) -> AbstractContextManager[None]:
        """Inside this `with` block, functions under `@guard.tool` are judged in that session and context."""
        return decorator.calling_as(session, context)


def _seconds(option: str, length: _Length) -> float:
    try:
        return to_seconds(length)
    except (ValueError, TypeError) as error:
        raise GuardrailsError(f"`{option}`: {error}") from None


class AsyncGuard(Hooks[Coroutine[Any, Any, Decision]]):
    """Decides in the event loop, and moves to a thread whatever would wait for a store."""

    def __init__(self, active: ActivePolicies, manager: StateManager) -> None:
        self._active = active
        self._blocks = manager.store.blocks

    async def _decide(
        self, hook: str, tool: Any, event: Event, call_id: str | None, schema: ToolSchema | None
    ) -> Decision:
        runner = self._active.runner
        if self._blocks and runner.uses_state(hook, tool):
            return await in_thread(runner.decide, hook, tool, event, call_id, schema)
        decision = runner.decide(hook, tool, event, call_id, schema, finish=not self._blocks)
        return await in_thread(runner.finish, decision) if self._blocks and decision.asking else decision

    async def take_reply(self, reply: Reply) -> Decision:
        runner = self._active.runner
        return await in_thread(runner.take_reply, reply) if self._blocks else runner.take_reply(reply)
