"""The agent, and the ways to run it."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from guardrails import Guard, PolicyError
from guardrails.host import Approver, Caller, GuardBinding, current_scope, inherit_context

from .callbacks import Callback, CallbackOption, Callbacks, accepts, as_list
from .errors import AgentError
from .events import Answer, Event, RunResult
from .loop import Loop
from .models import Message, Model
from .run import AgentRun
from .sessions import Conversations, history_key
from .steps import CallStep
from .stored_callbacks import STEP_LISTS, StepEntry, StepOption, step_functions
from .threads import in_background, run_to_end
from .tools import Tool, tools_by_name

MAX_STEPS = 100
MAX_SESSIONS = 10_000


class Agent:
    """Asks `model`, runs the tools that it calls, and goes on until it answers. Runs may overlap, in tasks or threads.

    `guard` judges every hook, and `approver` answers its questions. `context` is more for rules to read: a map, or a
    function of the run's own context. Each model or tool action is one of `max_steps`. Raises `PolicyError`
    if the rules do not fit the tools.
    """

    def __init__(
        self,
        model: Model,
        tools: Iterable[Callback | Tool] = (),
        instruction: str = "",
        *,
        guard: Guard | None = None,
        approver: Approver | None = None,
        context: Mapping[str, Any] | Callable[[Mapping[str, Any]], Any] | None = None,
        name: str = "agent",
        max_steps: int = MAX_STEPS,
        max_sessions: int = MAX_SESSIONS,
        before_agent_callback: CallbackOption = None,
        after_agent_callback: CallbackOption = None,
        before_model_callback: CallbackOption = None,
        after_model_callback: CallbackOption = None,
        on_model_error_callback: CallbackOption = None,
        before_tool_callback: CallbackOption = None,
        after_tool_callback: CallbackOption = None,
        on_tool_error_callback: CallbackOption = None,
        on_call_step_start: StepOption = None,
        on_call_step_end: StepOption = None,
        on_step_start: StepOption = None,
        on_step_end: StepOption = None,
    ) -> None:
        _check(model, guard, approver, context, max_steps=max_steps, max_sessions=max_sessions)
        self.model = model
        self.tools = tools_by_name(tools)
        self.instruction = instruction
        self.guard = guard
        self.approver = approver
        self.name = name
        self.max_steps = max_steps
        self.on_call_step_start: list[StepEntry] = as_list(on_call_step_start)
        self.on_call_step_end: list[StepEntry] = as_list(on_call_step_end)
        self.on_step_start: list[StepEntry] = as_list(on_step_start)
        self.on_step_end: list[StepEntry] = as_list(on_step_end)
        self._context = context
        self._conversations = Conversations(max_sessions)
        self._callbacks = Callbacks(
            before_agent=before_agent_callback,
            after_agent=after_agent_callback,
            before_model=before_model_callback,
            after_model=after_model_callback,
            on_model_error=on_model_error_callback,
            before_tool=before_tool_callback,
            after_tool=after_tool_callback,
            on_tool_error=on_tool_error_callback,
        )
        self._step_callbacks()  # so that a mistake in them shows now
        if guard is not None:
            problems = GuardBinding(guard).register_tools(tool.schema for tool in self.tools.values())
            if errors := [problem for problem in problems if problem.severity == "error"]:
                raise PolicyError(errors)

    def run(self, query: str, *, session: str | None = None, context: Mapping[str, Any] | None = None) -> RunResult:
        """Answer one message. The same `session` and `context.user.id` go on with a conversation; none starts one."""
        return run_to_end(self.arun(query, session=session, context=context))

    async def arun(
        self, query: str, *, session: str | None = None, context: Mapping[str, Any] | None = None
    ) -> RunResult:
        """`run`, for async code."""
        events: list[Event] = []
        answer = await self._answer(query, session, context, events.append, streaming=False)
        return RunResult(**vars(answer), events=events)

    def stream(
        self, query: str, *, session: str | None = None, context: Mapping[str, Any] | None = None
    ) -> Generator[Event, None, None]:
        """`run`, giving each event as it happens. The last is the `Answer`. Closing the stream cancels the run."""
        events: SimpleQueue[Event | None] = SimpleQueue()
        with in_background(self._answer(query, session, context, events.put, streaming=True)) as outcome:
            outcome.add_done_callback(lambda _: events.put(None))
            while (event := events.get()) is not None:
                yield event
            outcome.result()

    async def astream(
        self, query: str, *, session: str | None = None, context: Mapping[str, Any] | None = None
    ) -> AsyncGenerator[Event, None]:
        """`stream`, for async code."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(self._answer(query, session, context, events.put_nowait, streaming=True))
        task.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while (event := await events.get()) is not None:
                yield event
            task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def history(self, session: str, context: Mapping[str, Any] | None = None) -> list[Message]:
        """The messages of a conversation. `context` names the user, as it did for the runs."""
        return self._conversations.messages(history_key(session, context or {}))

    def forget(self, session: str, context: Mapping[str, Any] | None = None) -> None:
        """Drop a conversation. What the guard has counted in it stays counted."""
        self._conversations.forget(history_key(session, context or {}))

    def set_step_callbacks(self, **lists: StepOption) -> None:
        """Replace the lists that are named, for later runs. If any entry is wrong, none is replaced."""
        for name, option in lists.items():
            if name not in STEP_LISTS:
                raise AgentError(f"there is no list `{name}`; the lists are {', '.join(STEP_LISTS)}")
            step_functions(name, option)
        vars(self).update({name: as_list(option) for name, option in lists.items()})

    def _step_callbacks(self) -> dict[str, list[Callback]]:
        return {name: step_functions(name, getattr(self, name)) for name in STEP_LISTS}

    async def _answer(
        self,
        query: str,
        session: str | None,
        given: Mapping[str, Any] | None,
        emit: Callable[[Event], None],
        streaming: bool,
    ) -> Answer:
        if session == "":
            raise AgentError("`session` is empty; leave it out to start a new conversation")
        session = os.urandom(16).hex() if session is None else session
        if not isinstance(given := {} if given is None else given, Mapping):
            raise AgentError(f"`context` must be a map, not `{type(given).__name__}`")
        binding = self._binding()
        caller = await binding.caller(given, inherit_context(dict(given)), conversation=session)
        if caller.error is not None:
            raise caller.error.__cause__ or AgentError(str(caller.error))
        context = dict(caller.context)
        conversation = self._conversations.open(history_key(session, context))
        run = AgentRun(
            agent=self,
            binding=binding,
            caller=Caller(caller.session, {"agent": self.name, **context}),
            callbacks=self._callbacks,
            step_callbacks=self._step_callbacks(),
            call_step=CallStep(query, self.instruction, session, context),
            conversation=conversation,
            emit=emit,
            streaming=streaming,
            earlier=list(conversation.messages),
        )
        return await Loop(run).answer()

    def _binding(self) -> GuardBinding:
        """An agent with no guard, run by a guarded tool, is under that tool's guard."""
        outer = current_scope().binding
        if outer is None or outer.guard is _no_rules() or self.guard not in (None, outer.guard):
            return GuardBinding(self.guard or _no_rules(), self._context, self.approver)
        if self.guard is None:
            outer.register_tools(tool.schema for tool in self.tools.values())
        return GuardBinding(outer.guard, self._context, self.approver or outer.approver)


@cache
def _no_rules() -> Guard:
    return Guard.load(Path(__file__).with_name("no_rules.yaml"), audit=None, state="memory")


def _check(model: object, guard: object, approver: object, context: object, **limits: object) -> None:
    if not (hasattr(model, "generate") and hasattr(model, "name")):
        raise AgentError("`model` must have `name` and `generate`, as `OpenAIModel(…)` and `PretendModel(…)` do")
    if guard is not None and not isinstance(guard, Guard):
        raise AgentError(f"`guard` must come from `Guard.load(…)`, and is a `{type(guard).__name__}`")
    if approver is not None and not accepts(approver, "decision"):
        raise AgentError("`approver` must be a function of the `ask` decision")
    if not (context is None or isinstance(context, Mapping) or accepts(context, {})):
        raise AgentError("an agent's `context` is a map, or a function of the run's context")
    for name, limit in limits.items():
        if type(limit) is not int or limit < 1:
            raise AgentError(f"`{name}` must be a whole number from 1 up")
