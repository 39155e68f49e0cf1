"""`before_agent`: the user's messages, once in each run."""

import time
from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from guardrails.engine.decide import judge as judging
from guardrails.engine.decide.plans import Plan, RuleIndex
from guardrails.events import Decision
from guardrails.policy.eval_context import EvalContext

from ..callers import session_of_message
from . import messages
from .callers import Caller, judge
from .pace import Pace
from .task import Task

_EDITED = "guardrails_edited"
"""In a message's metadata, so that no rewrite is applied to it twice."""


class Hearing(NamedTuple):
    edited: list[BaseMessage]
    """The user's messages as they must stay in the history."""
    substitute: Any = None


async def hear(history: Sequence[BaseMessage], caller: Caller, task: Task, pace: Pace) -> Hearing:
    """Middleware that tries a model call again gets the same outcome, so that a message is counted once."""
    memo = task.memo
    last_task, hearing = memo.get(id(pace.guard), (None, None))
    if hearing is not None and last_task == task.id:
        return Hearing(*hearing)
    caller = caller._replace(session=session_of_message(caller.session))
    new = messages.new_from_user(history)
    decided = [(each, await judge("before_agent", (messages.text_of(each),), caller, pace)) for each in new]
    substitute = next((decision.response for _, decision in decided if decision.response is not None), None)
    if hearing is None and not caller.failure:
        earlier = _passed_in(history, task.input_size, new)
        decided += [(each, _again(messages.text_of(each), caller, pace.guard.index)) for each in earlier]
    edited = [
        _edited(each, decision) for each, decision in decided if decision.changed or decision.response is not None
    ]
    hearing = Hearing(edited, substitute)
    memo[id(pace.guard)] = task.id, hearing
    return hearing


def _passed_in(history: Sequence[BaseMessage], count: int, new: list[BaseMessage]) -> list[BaseMessage]:
    """An application that keeps the history itself sends a refused or rewritten message again, as it was typed."""
    heard = set(map(id, new))
    return [
        message
        for message in history[max(len(history) - count, 0) :]
        if messages.role_of(message) == "user"
        and id(message) not in heard
        and _EDITED not in message.response_metadata
        and "lc_source" not in message.additional_kwargs  # a summary, which LangChain wrote
    ]


def _again(text: str, caller: Caller, index: RuleIndex) -> Decision:
    """The message was counted and logged on its own turn. State has moved on since, so rules that read it stay out."""
    evaluation = EvalContext()
    evaluation.clock = time.time
    return judging.judge(
        _stateless(index), {"text": text, "session": caller.session, "context": caller.context}, evaluation
    )


@lru_cache(maxsize=32)
def _stateless(index: RuleIndex) -> Plan:
    policies = copy(index.policies)
    policies.rules = [rule for rule in policies.rules if "before_agent" in rule.hooks and not rule.trackers]
    policies.sources = []
    return RuleIndex(policies).plan("before_agent")


def _edited(message: BaseMessage, decision: Decision) -> BaseMessage:
    mark = {"response_metadata": {**message.response_metadata, _EDITED: True}}
    if decision.response is not None:
        return message.model_copy(update={"content": messages.REFUSED_MESSAGE, **mark})
    return messages.with_text(message, decision.text).model_copy(update=mark)
