"""Placeholders around the rules: values go in before them, and placeholders come out after them."""

from collections.abc import Callable
from typing import Any

from guardrails import sensitive
from guardrails.audit.record import Record
from guardrails.cel.errors import CelError
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.interop import as_json, plain
from guardrails.engine.decide.verdict import ALLOW, ASK, DENY, REWRITE, RULE, refuse
from guardrails.engine.placeholders.table import MAX_CHARACTERS, MAX_VALUES, Table
from guardrails.engine.placeholders.text import (
    PLACEHOLDER,
    conceal,
    disarm,
    map_texts,
    replace_values,
    reveal,
    reveal_answer,
)
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS, Cause, Decision, Event
from guardrails.functions.contents import masked, strings
from guardrails.policy.placeholders import Placeholders
from guardrails.sensitive.findings import marker

_TO_MODEL = {"before_agent": "text", "before_model": "messages", "after_model": "text", "after_tool": "result"}
_REASON = "sensitive values were replaced by placeholders"
_FULL = (
    f"the session has reached its limit of {MAX_VALUES:,} placeholders or {MAX_CHARACTERS:,} characters, "
    "so further values were masked for good"
)
_LOGGED = ("args", "outcome", "reason", "response", "error", "shadow", "answer", "facts")
_LOGGED_CONTENT = ("text", "messages", "result", "tool_calls", "system")


def judge_with_placeholders(
    blank: Decision, table: Table, has_rules: bool, judge: Callable[[Event], Decision]
) -> Decision:
    """`blank` is a new decision on the event, and `judge` applies the rules."""
    hook, event, blank._table = blank.hook, blank.event, table
    try:
        if unknown := hook == "before_tool" and _unknown(event, table):
            blank.rules.append(table.settings.name)
            reason = f"{unknown} stands for no value in this session, or has expired; get the value again"
            return refuse(blank, Cause.RULE, reason)
        seen = _revealed(hook, event, table, has_rules)
        decision = judge(seen)
        decision.event, decision._judged = event, seen
        if hook in ("before_tool", "after_agent"):
            if seen is not event:
                decision.changed = HOOKS[hook].writable
        elif hook == "on_tool_error":
            _conceal_error(decision, table)
        elif decision.response is None:
            _conceal_outcome(decision, table, seen)
        conceal_response(decision, table)
    except CelError as error:
        raise GuardrailsError(f"placeholders cannot be applied: {error}") from None
    table.save()
    return decision


def _in_texts(value: Any, change: Callable[[str], str]) -> Any:
    return change(value) if type(value) is str else masked(Frame(), value, lambda data: map_texts(data, change))


def _unknown(event: Event, table: Table) -> str | None:
    """A tool that needs a value must not run with a placeholder in its place."""
    tool, args = plain(event["tool"]["name"]), plain(event["args"])
    for name, value in args.items() if type(args) is dict else ():
        if kinds := [kind for kind in table.settings.by_kind if table.settings.reveals(kind, tool, name)]:
            for found in (found for text in strings(Frame(), value) for found in PLACEHOLDER.finditer(text)):
                if found[1] in kinds and found[0] not in table.values:
                    return found[0]
    return None


def _revealed_args(tool: Any, args: Any, table: Table) -> Any:
    def revealed(name: Any, value: Any) -> Any:
        kinds = [kind for kind in table.settings.by_kind if table.settings.reveals(kind, str(plain(tool)), name)]
        return _in_texts(value, lambda text: reveal(text, table, lambda _, kind: kind in kinds)) if kinds else value

    if type(given := plain(args)) is not dict:
        return args
    made = {name: revealed(name, value) for name, value in given.items()}
    return args if all(made[name] is value for name, value in given.items()) else made


def _revealed(hook: str, event: Event, table: Table, has_rules: bool) -> Event:
    """The event as rules see it."""
    new: Event = {}
    if hook == "before_model" and table.messages:
        # A host may send the message as it was typed again, with each later request.
        new["messages"] = _in_texts(
            event["messages"], lambda text: disarm(text, table) if table.has_message(text) else text
        )
    if not table.values:
        pass
    elif "args" in event:
        new["args"] = _revealed_args(event["tool"]["name"], event["args"], table)
    elif hook == "after_agent":
        new["text"] = _in_texts(event["text"], lambda text: reveal_answer(text, table))
    elif has_rules and hook != "before_agent":
        name = _TO_MODEL[hook]
        new[name] = _in_texts(new.get(name, event[name]), lambda text: reveal(text, table, lambda *_: True))
        if calls := [plain(call) for call in event.get("tool_calls", ())]:
            new["tool_calls"] = [each | {"args": _revealed_args(each["name"], each["args"], table)} for each in calls]
    return event | new if any(value is not event[name] for name, value in new.items()) else event


def _conceal_outcome(decision: Decision, table: Table, seen: Event) -> None:
    hook, event, name = decision.hook, decision.event, _TO_MODEL[decision.hook]
    value, is_typed = decision.outcome[name], hook == "before_agent" and not table.is_delegated
    if name not in decision.changed:
        value = _revealed(hook, event, table, has_rules=False)[name] if seen[name] is not event[name] else value
    elif seen[name] is not event[name]:  # a rule rewrote the revealed text
        names = {value: placeholder for placeholder, value in table.values.items()}
        value = masked(Frame(), value, lambda data: replace_values(data, list(names), names.__getitem__))
    if is_typed or hook == "after_tool":
        given, value = value, _in_texts(value, lambda text: disarm(text, table) if "<" in text else text)
        if is_typed and type(given) is str and value != given:
            table.note_message(given)
    if hook != "after_model":  # what the model wrote itself is concealed when it is sent back to it
        value = masked(Frame(), value, lambda data: conceal(data, table, is_typed))
    if value is not decision.outcome[name]:
        decision.outcome = decision.outcome | {name: value}
    if name not in decision.changed and value is not event[name] and not (type(value) is str and value == event[name]):
        decision.changed += (name,)
        _take_credit(decision, table)


def _conceal_error(decision: Decision, table: Table) -> None:
    """An exception cannot be edited, so one that holds a value is replaced, as a rule would replace it."""
    message = str(plain(decision.event["error"]).get("message", ""))
    if decision.response is None and conceal(disarm(message, table), table) != message:
        _take_credit(decision, table)
        decision.effect, decision.reason, decision.response = DENY, message, HOOKS[decision.hook].refusal(message)


def _take_credit(decision: Decision, table: Table) -> None:
    if decision.effect is ALLOW:
        decision.effect, decision.cause, decision.reason = REWRITE, RULE, _REASON
        decision.rules.append(table.settings.name)
    if table.is_full:
        decision.reason += f"; {_FULL}"


def conceal_response(decision: Decision, table: Table) -> None:
    """A substitute, a reason or an approver's note may quote a value. The reason of an `ask` is for the approver."""
    decision._table = table
    if decision.hook in ("before_agent", "after_agent"):  # these go to the user
        return

    def concealed(value: Any) -> Any:
        if decision.hook in ("after_tool", "on_tool_error"):
            value = _in_texts(value, lambda text: disarm(text, table))
        return masked(Frame(), value, lambda data: conceal(data, table))

    if decision.response is not None:
        decision.response = concealed(decision.response)
    if decision.reason and decision.effect is not ASK:
        decision.reason = concealed(decision.reason)
    if decision.answer and decision.answer.note:
        decision.answer = decision.answer._replace(note=concealed(decision.answer.note))


def mask_for_log(settings: Placeholders, decision: Decision, fields: Record) -> list[str]:
    """Mask the values in a record's fields, whichever kinds the log itself masks. Gives the paths."""
    table, paths = decision._table, list[str]()
    if decision._judged is not None and "args" in decision._judged:
        fields["args"] = decision._judged["args"]  # so that replay does not take a placeholder for the value
    values = table.labelled if table else []
    names = {value: name for name, value in table.values.items()} if values else {}
    for name in fields.keys() & {*_LOGGED, *_LOGGED_CONTENT}:
        if fields[name]:
            count, data = len(paths), as_json(fields[name])
            data = sensitive.redact(data, settings.kinds, paths, name)
            data = replace_values(data, values, lambda value: marker(names[value][1:].rpartition("_")[0]), paths, name)
            fields[name] = data if len(paths) > count else fields[name]
    return paths
