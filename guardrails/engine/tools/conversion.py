"""Converting arguments to what the tool would receive. Validators may not be idempotent, so each value passes once."""

from operator import is_
from typing import Any

from guardrails.cel.runtime.interop import SCALARS, for_copying, model_aliases, plain
from guardrails.engine.tools.schemas import ArgumentError, ToolSchema
from guardrails.events import Event


def converted(hook: str, event: Event, schema: ToolSchema | None) -> Event:
    """Raises `ArgumentError` at `before_tool`. At later hooks, arguments that do not fit are judged as they are."""
    args = plain(event["args"])
    try:
        if type(args) is not dict:
            raise ArgumentError("they must be a map of names to values")
        made = schema.convert(args) if schema else args
    except ArgumentError:
        if hook == "before_tool":
            raise
        return event
    if hook != "before_tool":  # these have most likely been converted already
        made = made | {
            key: old for key, old in args.items() if type(old) in SCALARS and type(made.get(key)) is type(old)
        }
    # An event that conversion left alone stays the same object, which spares the log a second copy.
    if args is event["args"] and made.keys() == args.keys() and all(map(is_, map(made.get, args), args.values())):
        return event
    return event | {"args": made}


def converted_again(sent: Any, old: dict[str, Any], new: Any, schema: ToolSchema) -> dict[str, Any]:
    """`new` is a rewrite of `old`, which is the conversion of `sent`. Raises `ArgumentError`."""
    new = plain(new)
    untouched = {key: value for key, value in old.items() if new.get(key, ...) is value}
    return schema.convert(_as_if_sent(sent, old, new)) | untouched


def _as_if_sent(sent: Any, old: Any, new: Any) -> Any:
    """`new`, with each part that the rewrite left alone back in the form in which it was sent."""
    if new is old:
        return sent
    given, parts = plain(sent), plain(old)
    if type(new) is type(given) is type(parts) is list and len(new) == len(given) == len(parts):
        return list(map(_as_if_sent, given, parts, new))
    if not (type(new) is type(given) is type(parts) is dict):
        return new
    copied, computed = for_copying(old), getattr(type(old), "model_computed_fields", ())
    excluded = parts.keys() - copied.keys() - model_aliases(old).keys()
    return {key: value for key, value in given.items() if key in excluded} | {
        key: _as_if_sent(given[key], parts[key], value) if key in given and key in parts else value
        for key, value in new.items()
        if key not in computed
    }
