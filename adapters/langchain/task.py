"""The LangGraph task that a call runs in. All that this adapter reads of LangGraph's private config is here."""

import inspect
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage
from langgraph._internal import _constants as keys
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand, is_invalid_resume
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from guardrails.errors import GuardrailsError

_RUN_ID = "guardrails_run_id"
_MEMO = "guardrails_memo"


class Task:
    """Outside a graph it has no runtime, and cannot pause."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._settings: Mapping[str, Any] = config.get("configurable") or {}
        self._metadata: Mapping[str, Any] = config.get("metadata") or {}
        self.runtime: Runtime[Any] | None = self._settings.get(keys.CONFIG_KEY_RUNTIME)
        self.thread = self._settings.get("thread_id")

    @property
    def agent(self) -> str | None:
        return self._metadata.get("lc_agent_name")

    @property
    def last_speaker(self) -> str | None:
        reply = last_reply(self.messages)
        return reply.name if reply else None

    @property
    def conversation(self) -> object:
        """The thread id, or else an id for this run, or `None` outside a graph."""
        if self.thread is not None or self.runtime is None:
            return self.thread
        loop = self._root_loop()
        return loop and (vars(loop).get(_RUN_ID) or vars(loop).setdefault(_RUN_ID, f"run-{os.urandom(16).hex()}"))

    @property
    def id(self) -> str | None:
        return self._settings.get(keys.CONFIG_KEY_TASK_ID)

    @property
    def memo(self) -> dict[Any, Any]:
        """Shared by the tasks of this run of this graph, and gone with it."""
        loop = _loop_of(self._settings)
        return {} if loop is None else vars(loop).setdefault(_MEMO, {})

    @property
    def input_size(self) -> int:
        """How many messages this run of this graph was given."""
        given = getattr(_loop_of(self._settings), "input", None)
        messages = given.get("messages") if isinstance(given, Mapping) else getattr(given, "messages", None)
        return len(messages) if isinstance(messages, list | tuple) else 0

    @property
    def can_pause(self) -> bool:
        return bool(self._settings.get(keys.CONFIG_KEY_CHECKPOINTER)) and self.thread is not None

    @property
    def is_resumed(self) -> bool:
        return self.can_pause and bool(self._settings.get(keys.CONFIG_KEY_RESUMING) or self.answers)

    @property
    def has_one_call(self) -> bool:
        """Calls that share a task share its answers too, and LangGraph hands those out in the order of arrival."""
        loop = _loop_of(self._settings)
        given = getattr(loop and loop.tasks.get(self._settings[keys.CONFIG_KEY_TASK_ID]), "input", None)
        if isinstance(given, dict) and "tool_call" in given:
            return True
        if isinstance(given, list) and len(given) == 1 and isinstance(given[0], dict):
            return True
        messages = given.get("messages") if isinstance(given, dict) else getattr(given, "messages", given)
        reply = last_reply(messages) if isinstance(messages, list) else None
        return reply is not None and len(reply.tool_calls) == 1

    @property
    def messages(self) -> list[Any]:
        with suppress(KeyError):
            return list(self._settings[keys.CONFIG_KEY_READ]("messages") or ())
        return []

    def write(self, messages: list[Any]) -> None:
        """Add to the node's update, whatever the node goes on to return."""
        self._settings[keys.CONFIG_KEY_SEND]([("messages", messages)])

    @property
    def answers(self) -> list[Any]:
        """Every value that this task has been resumed with, oldest first."""
        answers: list[Any] = self._settings[keys.CONFIG_KEY_SCRATCHPAD].resume
        return answers

    def skip_answers(self, count: int) -> None:
        """Pass over answers that are dealt with, so that a later `interrupt()` gets its own."""
        for _ in range(count):
            self._settings[keys.CONFIG_KEY_SCRATCHPAD].interrupt_counter()

    def read_answers(self, question: Any) -> tuple[range, GraphInterrupt]:
        """The positions in `answers` that nothing had read yet, and what to raise to ask `question`."""
        if not self._has_bare_answer():
            # LangGraph keeps the last bare answer in the checkpoint, and would give it to the next question too.
            self._settings[keys.CONFIG_KEY_SCRATCHPAD].get_null_resume(True)
        count = 0
        try:
            while True:
                interrupt(question)
                count += 1
        except GraphInterrupt as pause:
            return range(len(self.answers) - count, len(self.answers)), pause

    def is_answered(self, interrupt_id: str) -> bool:
        """LangGraph also takes the id of a task's first question, sent again, for an answer to its second."""
        return self._has_bare_answer() or interrupt_id in self._settings.get(keys.CONFIG_KEY_RESUME_MAP, ())

    def _has_bare_answer(self) -> bool:
        """Whether this run was started with `Command(resume=value)`, where `value` is not a map by interrupt id."""
        loop = self._root_loop()
        if loop is None:
            raise GuardrailsError("with this version of LangGraph, the guard cannot tell which question is answered")
        has_answer = isinstance(loop.input, Command) and loop.input.resume is not None
        return has_answer and keys.CONFIG_KEY_RESUME_MAP not in self._settings

    def _root_loop(self) -> Any:
        """LangGraph's object for the run of the outermost graph. Nothing else tells one run from the next."""
        loop = _loop_of(self._settings)
        while loop is not None and loop.is_nested:
            loop = _loop_of(loop.config["configurable"])
        return loop


def _loop_of(settings: Mapping[str, Any]) -> Any:
    call = settings.get(keys.CONFIG_KEY_CALL)
    while inspect.isfunction(call):  # wrapped, in a node that has a timeout
        call = inspect.getclosurevars(call).nonlocals.get("call")
    return getattr(getattr(call, "keywords", {}).get("schedule_task"), "__self__", None)


def last_reply(messages: list[Any]) -> AIMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)


def is_control_flow(error: BaseException) -> bool:
    """LangGraph pauses and hands over by raising. That is no failure of a tool or model."""
    return isinstance(error, GraphBubbleUp) or is_invalid_resume(error)


def is_pause(error: BaseException) -> bool:
    """Whether the task will be run again from the top."""
    return is_control_flow(error) and not isinstance(error, ParentCommand)
