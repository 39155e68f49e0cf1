"""The tool calls that a log shows going ahead, as a rule would see them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from guardrails.audit.reading import Record
from guardrails.authoring.replay.recorded_events import Unrecorded, event_of, filled
from guardrails.authoring.scaffold.sample_calls import sample_argument
from guardrails.engine.tools.schemas import ArgumentError, ToolSchema

_STAND_IN = "example"


class Call(NamedTuple):
    tool: str
    args: dict[str, Any] | None
    """With `Unrecorded` for what the log does not hold; `None` if any argument may have been anything."""
    example: dict[str, Any]
    """The same, with stand-ins."""
    is_rewritten: bool = False
    """Whether this is the call before it again, as rewrites left it."""


def calls_in(
    records: Iterable[Record], schemas: dict[str, ToolSchema] | None, left_out: Counter[str]
) -> Iterator[Call]:
    """`left_out` counts, by cause, the calls that went ahead and cannot be learned from."""
    for record in records:
        if record["hook"] != "before_tool" or record.get("substituted"):
            continue
        event, gaps = event_of(record)
        name, args = event["tool"]["name"], event["args"]
        if type(name) is not str or not name:
            left_out["the log does not hold the tool's name"] += 1
            continue
        if schemas is not None and name not in schemas:
            left_out["the tool is not among those given"] += 1
            continue
        schema = schemas[name] if schemas else None
        if schema is None and type(args) is dict:  # a rewrite may have replaced a default that the host filled in
            args = {str(gap[1]): Unrecorded() for gap in gaps if gap[0] == "args" and gap[1:]} | args
        if (call := _call(name, args, schema)) is None:
            left_out["the arguments do not fit the tool"] += 1
            continue
        yield call
        # Beside the policy that rewrote it, an `allow` rule is judged on the outcome.
        if "args" in record.get("changed", ()) and (
            outcome := _call(name, event_of(record | {"changed": []})[0]["args"], schema)
        ):
            yield outcome._replace(is_rewritten=True)


def _call(name: str, args: Any, schema: ToolSchema | None) -> Call | None:
    if type(args) is not dict:
        return Call(name, None, {})
    example = filled(args, _STAND_IN)
    if schema is None:
        return Call(name, args, example)
    hidden = [key for key in args if args[key] != example[key]]
    example |= {key: sample_argument(schema.parameters, key) for key in hidden}
    with suppress(ArgumentError):
        converted = {
            key: value
            for key, value in schema.convert(example).items()
            if key not in hidden and (value is None or type(value) in (str, int, float, bool))
        }
        return Call(name, args | converted, example | converted)
    return Call(name, None, example) if hidden else None
