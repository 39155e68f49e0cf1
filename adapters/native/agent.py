"""The agent, and the ways to run it."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from queue import SimpleQueue
from typing import Any

from guardrails.engine.flow import Approver, maybe_await
from guardrails.engine.guard import Guard
from guardrails.engine.hooks import Context
from guardrails.policy.problems import raise_errors

from ..callers import Parent, merged, parent, session_for, with_inherited
from .callbacks import Callback, CallbackOption, Callbacks, accepts, as_list
from .errors import AgentError
from .events import Answer, Event, RunResult
from .loop import Loop
from .models import Message, Model
from .run import Run
from .sessions import Conversations, history_key
from .steps import CallStep
from .stored_callbacks import STEP_LISTS, StepEntry, StepOption, step_functions
from .threads import in_background, run_to_end
from .tools import Tool, tools_by_name
from .unguarded import Unguarded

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
            raise_errors(guard.meet_tools(tool.schema for tool in self.tools.values()))

    def run(self, query: str, *, session: str | None = None, context: Context = None) -> RunResult:
        """Answer one message. The same `session` and `context.user.id` go on with a conversation; none starts one."""
        return run_to_end(self.arun(query, session=session, context=context))

    async def arun(self, query: str, *, session: str | None = None, context: Context = None) -> RunResult:
        """`run`, for async code."""
        events: list[Event] = []
        answer = await self._answer(query, session, context, events.append, streaming=False)
        return RunResult(**vars(answer), events=events)

    def stream(
        self, query: str, *, session: str | None = None, context: Context = None
    ) -> Generator[Event, None, None]:
        """`run`, giving each event as it happens. The last is the `Answer`. Closing the stream cancels the run."""
        events: SimpleQueue[Event | None] = SimpleQueue()
        with in_background(self._answer(query, session, context, events.put, streaming=True)) as outcome:
            outcome.add_done_callback(lambda _: events.put(None))
            while (event := events.get()) is not None:
                yield event
            outcome.result()

    async def astream(
        self, query: str, *, session: str | None = None, context: Context = None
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

    def history(self, session: str, context: Context = None) -> list[Message]:
        """The messages of a conversation. `context` names the user, as it did for the runs."""
        return self._conversations.messages(history_key(session, context or {}))

    def forget(self, session: str, context: Context = None) -> None:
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
        self, query: str, session: str | None, given: Context, emit: Callable[[Event], None], streaming: bool
    ) -> Answer:
        if session == "":
            raise AgentError("`session` is empty; leave it out to start a new conversation")
        session = os.urandom(16).hex() if session is None else session
        context = await self._full_context({} if given is None else given)
        post = self._post()
        conversation = self._conversations.open(history_key(session, context))
        run = Run(
            agent=self,
            guard=Unguarded() if post.guard is None else post.guard.aio,
            post=post,
            who={"session": session_for(session, context), "context": {"agent": self.name, **context}},
            callbacks=self._callbacks,
            step_callbacks=self._step_callbacks(),
            call_step=CallStep(query, self.instruction, session, context),
            conversation=conversation,
            emit=emit,
            streaming=streaming,
            earlier=list(conversation.messages),
        )
        return await Loop(run).answer()

    def _post(self) -> Parent:
        """An agent with no guard, run by a guarded tool, is under that tool's guard."""
        outer = parent.get()
        if outer is None or outer.guard is None or self.guard not in (None, outer.guard):
            return Parent(self.guard, self.approver)
        if self.guard is None:
            outer.guard.meet_tools(tool.schema for tool in self.tools.values())
        return Parent(outer.guard, self.approver or outer.approver)

    async def _full_context(self, given: object) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            raise AgentError(f"`context` must be a map, not `{type(given).__name__}`")
        context = with_inherited(dict(given))
        more = await maybe_await(self._context(context)) if callable(self._context) else self._context
        if not (more is None or isinstance(more, Mapping)):
            raise AgentError(f"the `context` function must give a map, not `{type(more).__name__}`")
        return merged(context, more or {})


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
