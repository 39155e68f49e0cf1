"""The hook table, events and decisions: the types that the engine, the log and the hosts share."""

import os
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

Event: TypeAlias = dict[str, Any]
"""The variables of one hook call by name: `context`, `session` and those of its `Hook`. Never changed in place."""


class Effect(StrEnum):
    """What a decision does, weakest first."""

    ALLOW = "allow"
    REWRITE = "rewrite"
    ASK = "ask"
    DENY = "deny"


class Cause(StrEnum):
    """The kind of thing that decided. Programs should branch on this, since the text of a reason may change."""

    DEFAULT = "default"
    """No rule decided, so the policy's `default` did."""
    RULE = "rule"
    RULE_FAILED = "rule_failed"
    """A rule or a tracker update could not be evaluated, and counted at its most restrictive."""
    RULE_MISSPELT = "rule_misspelt"
    """A rule misspells this tool's name or one of its arguments, so the tool is denied until that is fixed."""
    INVALID_ARGUMENTS = "invalid_arguments"
    ANSWER = "answer"
    """A person approved or rejected the call, or there was nobody to ask."""
    INVALID_ANSWER = "invalid_answer"
    """The answer was for another call, or for a question that is not open."""
    ARGUMENTS_CHANGED = "arguments_changed"
    """The call is asked about again, since its arguments are no longer those that were approved."""
    NOT_RUN = "not_run"
    """The call was allowed and then never started, so what it spent was given back."""
    HOST = "host"
    """The host refused something that it could not give to the rules."""
    STORE_FAULT = "store_fault"
    LOG_FAULT = "log_fault"
    INTERNAL_ERROR = "internal_error"


STRENGTH = {effect: rank for rank, effect in enumerate(Effect)}


def strongest(*effects: Effect) -> Effect:
    return max(effects, key=STRENGTH.__getitem__, default=Effect.ALLOW)


class Hook(NamedTuple):
    """A point in the agent loop at which a guard is called."""

    name: str
    variables: Mapping[str, Any]
    """The hook's own variables, each with the JSON Schema of its value."""
    writable: tuple[str, ...]
    """The variables that a rewrite may change."""
    refusal_status: str | None
    """The `status` of the refusal at a tool hook. Elsewhere the refusal is the reason itself."""

    @property
    def has_tool(self) -> bool:
        return "tool" in self.variables

    def refusal(self, reason: str) -> Any:
        """The standard substitute for a refused event."""
        return reason if self.refusal_status is None else {"status": self.refusal_status, "reason": reason}


def _record(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _list_of(item: Any) -> dict[str, Any]:
    return {"type": "array", "items": item}


_TEXT = {"type": "string"}
_COUNT = {"type": "integer"}
_OBJECT = {"type": "object"}
_ERROR = _record(type=_TEXT, message=_TEXT)
_CALL = {"tool": _record(name=_TEXT), "args": _OBJECT}
_REQUEST = {
    "messages": _list_of(_record(role=_TEXT, text=_TEXT)),
    "system": _TEXT,
    "tools": _list_of(_TEXT),
    "model": _TEXT,
}
_REPLY = {
    "text": _TEXT,
    "tool_calls": _list_of(_record(name=_TEXT, args=_OBJECT)),
    "usage": _record(input_tokens=_COUNT, output_tokens=_COUNT, total_tokens=_COUNT),
    "model": _TEXT,
}

HOOKS: Mapping[str, Hook] = {
    hook.name: hook
    for hook in (
        Hook("before_agent", {"text": _TEXT}, ("text",), None),
        Hook("after_agent", {"text": _TEXT}, ("text",), None),
        Hook("before_model", _REQUEST, ("messages", "system", "tools"), None),
        Hook("after_model", _REPLY, ("text",), None),
        Hook("on_model_error", {"error": _ERROR}, (), None),
        Hook("before_tool", _CALL, ("args",), "refused"),
        Hook("after_tool", {**_CALL, "result": {}}, ("result",), "withheld"),
        Hook("on_tool_error", {**_CALL, "error": _ERROR}, (), "error"),
    )
}


DELEGATED = "#delegated"
"""Ends the name of the session in which messages that a model wrote are judged."""
RESULT_PART = "after_tool part"
"""A pseudo-hook for what a tool gives beside its result. The `after_tool` rules judge it, and no tracker counts it."""


class RuleFailure(NamedTuple):
    """A rule or tracker that could not be evaluated. `cause` never quotes a value."""

    rule: str
    cause: str


class Answer(NamedTuple):
    """A person's reply to the `ask` decision whose id is `question`."""

    question: str
    approved: bool
    by: str | None
    """`None` if the host did not know who answered, or nobody did."""
    note: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "note" or value}


class Decision:
    """A guard's decision on one event. When `response` is `None`, the loop goes on with the values given here."""

    # There is no `__init__`, and defaults live on the class: an allow then costs only the fields that it sets.
    hook: str
    event: Event
    """The variables as the caller gave them."""
    outcome: Event
    """The variables after argument conversion and rewrites; `event` itself if neither changed anything."""
    rules: list[str]
    """Every enforced rule that matched or failed, as `policy/id`."""
    effect: Effect = Effect.ALLOW
    cause: Cause = Cause.DEFAULT
    reason: str = ""
    response: Any = None
    """The substitute for the tool's or model's answer."""
    changed: tuple[str, ...] = ()
    """The variables that rewrite rules or placeholders changed."""
    before_rewrites: Event | None = None
    """The variables after conversion alone, if rewrites changed them."""
    null_defaults: frozenset[str] | None = None
    """If the tool's schema was known, the arguments whose default is null."""
    asking: tuple[str, ...] = ()
    """What an approval would cover: the `ask` rules among `rules`, and `default` if that asks."""
    failures: tuple[RuleFailure, ...] = ()
    shadow: "Decision | None" = None
    """What would have been decided with shadow rules enforced, if they matched, failed or made a difference."""
    answer: Answer | None = None
    """On the final decision about a question: the answer that closed it."""
    approvers: tuple[str | None, ...] = ()
    """Everyone who approved, if that was more than one person."""
    withdraws: str | None = None
    """With the cause `not_run`: the id of the decision that had allowed the call."""
    facts: tuple[Any, ...] = ()
    """What it read from the application's functions. Set only on what is logged."""
    state: Mapping[str, Any] | None = None
    """The values of the trackers that `rules` read. Set only on what is logged, and not on a plain allow."""
    call_id: str | None = None
    is_part: bool = False
    """Whether it is about a `RESULT_PART`. Set only on what is logged."""
    time: float | None = None
    """The guard's clock when it was made. Set only on an `ask`, and on what is logged."""
    expires: float | None = None
    """On a new `ask`: when its question expires."""
    _id: str | None = None
    _receipt: Any = None
    """What was added to trackers, so that it can be given back."""
    _started: float | None = None
    """With metrics: the performance counter when the event came."""
    _is_measured = False
    _table: Any = None
    """The session's placeholders, so that the log can leave their values out."""
    _judged: Event | None = None
    """With placeholders: `event` as the rules were given it."""
    _is_repeat = False
    """Whether it is an `ask` that was made earlier, and is given again."""
    _question: Any = None
    """The approved question that was used up, so that it can be restored."""

    @property
    def id(self) -> str:
        """Made when it is first read."""
        if self._id is None:
            self._id = os.urandom(16).hex()
        return self._id

    @property
    def tool(self) -> Any:
        """The tool's name, or `None` at a hook that has no tool."""
        tool = self.event.get("tool")
        return None if tool is None else tool["name"]

    @property
    def session(self) -> Any:
        return self.event.get("session")

    @property
    def context(self) -> Any:
        return self.event.get("context")

    @property
    def args(self) -> Any:
        return self.outcome.get("args")

    @property
    def result(self) -> Any:
        """The result to go on with. For a withheld result, this is its substitute."""
        return self._unless_replaced("result")

    @property
    def text(self) -> Any:
        """The text to go on with, or its substitute."""
        return self._unless_replaced("text")

    @property
    def messages(self) -> Any:
        return self.outcome.get("messages")

    @property
    def system(self) -> Any:
        return self.outcome.get("system")

    @property
    def tools(self) -> Any:
        return self.outcome.get("tools")

    def to_dict(self) -> dict[str, Any]:
        """The decision as JSON data, with the values to go on with. Nothing is masked."""
        # Imported here, since commands that only read a log need `Effect` and not the expression language.
        from guardrails.cel.runtime.interop import as_json

        return {name: as_json(value) for name, value in self._fields().items()}

    def _fields(self) -> dict[str, Any]:
        fields = {
            "id": self.id,
            "hook": self.hook,
            "tool": self.tool,
            "effect": self.effect,
            "cause": self.cause,
            "reason": self.reason,
            "rules": self.rules,
            "response": self.response,
            "changed": self.changed,
        }
        for name in ("args", *HOOKS[self.hook].writable):
            if name in self.outcome:
                fields[name] = getattr(self, name)
        if self.failures:
            fields["failures"] = [failure._asdict() for failure in self.failures]
        if self.shadow:
            fields["shadow"] = {name: getattr(self.shadow, name) for name in ("effect", "cause", "reason", "rules")}
        if self.answer:
            fields["answer"] = self.answer.to_dict()
        return fields

    def _unless_replaced(self, variable: str) -> Any:
        if variable in self.outcome and self.response is not None:
            return self.response
        return self.outcome.get(variable)

    def __repr__(self) -> str:
        return f"Decision(hook={self.hook!r}, effect={self.effect.value!r}, rules={self.rules}, reason={self.reason!r})"
