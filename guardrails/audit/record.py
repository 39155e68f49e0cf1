"""What a record holds, before it is masked. `record.schema.json` describes the result."""

import os
import time
from functools import lru_cache
from typing import Any, TypeAlias

from guardrails.audit.layout import VERSION
from guardrails.cel.runtime.interop import as_json
from guardrails.events import Decision

Record: TypeAlias = dict[str, Any]

CONTENT = ("result", "text", "messages", "system", "tool_calls")
"""The variables of which only the size is logged, unless `content` is enabled."""
_DETAILS = ("model", "tools", "usage", "error")


def timestamp(seconds: float) -> str:
    """UTC to the microsecond. The width is fixed, so that times compare as text."""
    whole, micro = divmod(round(seconds * 1_000_000), 1_000_000)
    return f"{_second(whole)}{str(1_000_000 + micro)[1:]}Z"


@lru_cache(maxsize=2)
def _second(whole: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.", time.gmtime(whole))


def blank_note(kind: str, policy: str | None, now: float) -> Record:
    """A record that is not a decision. It has the same keys as a decision, so every line can be read the same way."""
    return {
        "v": VERSION,
        "kind": kind,
        "id": os.urandom(16).hex(),
        "time": timestamp(now),
        **dict.fromkeys(("hook", "effect", "cause")),
        "rules": [],
        "policy": policy,
        "masked": [],
        **dict.fromkeys(("session", "call_id", "tool", "args", "context")),
        "reason": "",
    }


COMMON_FIELDS = frozenset(blank_note("", None, 0))


def open_fields(decision: Decision, content: bool) -> Record:
    """The fields that can contain arbitrary data and so need masking. The values are not copied."""
    event = decision.event
    fields = {
        "session": event.get("session"),
        "call_id": decision.call_id,
        "tool": event["tool"]["name"] if "tool" in event else None,
        "args": event.get("args"),
        "context": event.get("context"),
        "reason": decision.reason,
    }
    if decision.hook != "before_tool":
        fields.update({name: event[name] for name in _DETAILS if name in event})
        if decision.is_part:
            fields["part"] = True
        if sizes := {name: _size(event[name]) for name in CONTENT if name in event}:
            fields["sizes"] = sizes
            if content:
                fields.update({name: event[name] for name in sizes})
    if decision.outcome is not event:
        _add_outcome(fields, decision, content)
    if decision.response is not None:
        fields["substituted"] = True
        if content:
            fields["response"] = decision.response
    if decision.failures:
        fields["failures"] = _failures(decision)
    if decision.shadow is not None:
        fields["shadow"] = _shadow(decision.shadow)
    if decision.answer is not None:
        fields["answer"] = decision.answer.to_dict()
        if decision.approvers:
            fields["approvers"] = list(decision.approvers)
    if decision.facts:
        # At the other hooks, a function's arguments are likely to be content.
        fields["facts"] = [_fact(fact, content or decision.hook == "before_tool") for fact in decision.facts]
    if decision.state:
        fields["state"] = decision.state
    if decision.withdraws:
        fields["withdraws"] = decision.withdraws
    return fields


def _add_outcome(fields: Record, decision: Decision, content: bool) -> None:
    if decision.changed:
        fields["changed"] = list(decision.changed)
    for name, value in decision.outcome.items():
        if name in decision.changed or (name == "args" and value is not decision.event.get("args")):
            if name in CONTENT:
                fields["sizes"][f"outcome.{name}"] = _size(value)
            if content or name not in CONTENT:
                fields.setdefault("outcome", {})[name] = value


def _shadow(shadow: Decision) -> Record:
    return {
        "effect": shadow.effect.value,
        "rules": shadow.rules,
        "reason": shadow.reason,
        "changed": list(shadow.changed),
        "failures": _failures(shadow),
    }


def _fact(fact: Any, with_args: bool) -> Record:
    outcome = {"value": as_json(fact.value)} if fact.error is None else {"error": type(fact.error).__name__}
    return {"function": fact.function, **({"args": as_json(fact.args)} if with_args else {}), **outcome}


def _failures(decision: Decision) -> list[Record]:
    return [failure._asdict() for failure in decision.failures]


def _size(value: Any) -> int | None:
    """The size as CEL counts it: characters, bytes or items. It uses the built-in `__len__`, so no user code runs."""
    for kind in (str, dict, list, tuple, bytes):
        if issubclass(type(value), kind):
            return kind.__len__(value)
    return None
