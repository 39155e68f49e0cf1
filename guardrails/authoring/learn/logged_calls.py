"""The logged tool calls that were allowed to run, with their arguments as a rule would see them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from guardrails.audit.reading import Record
from guardrails.authoring.replay.recorded_events import Unrecorded, event_of, filled
from guardrails.authoring.scaffold.sample_calls import sample_argument
from guardrails.engine.tools.schemas import ArgumentError, ToolSchema

_PLACEHOLDER = "example"


class LoggedCall(NamedTuple):
    tool: str
    args: dict[str, Any] | None
    """Values missing from the log are `Unrecorded`. `None` if nothing is known about the arguments."""
    example: dict[str, Any]
    """The same arguments, with sample values in place of the missing ones."""
    is_rewritten: bool = False
    """Whether this repeats the previous call, with its arguments after rewrites."""


def calls_in(
    records: Iterable[Record], schemas: dict[str, ToolSchema] | None, left_out: Counter[str]
) -> Iterator[LoggedCall]:
    """Yield the calls that ran. `left_out` counts, by cause, those that cannot be learned from."""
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
        # If the draft is loaded with the policy that rewrote this call, its `allow` rules see the rewritten arguments.
        if "args" in record.get("changed", ()) and (
            outcome := _call(name, event_of(record | {"changed": []})[0]["args"], schema)
        ):
            yield outcome._replace(is_rewritten=True)


def _call(name: str, args: Any, schema: ToolSchema | None) -> LoggedCall | None:
    if type(args) is not dict:
        return LoggedCall(name, None, {})
    example = filled(args, _PLACEHOLDER)
    if schema is None:
        return LoggedCall(name, args, example)
    hidden = [key for key in args if args[key] != example[key]]
    example |= {key: sample_argument(schema.parameters, key) for key in hidden}
    with suppress(ArgumentError):
        converted = {
            key: value
            for key, value in schema.convert(example).items()
            if key not in hidden and (value is None or type(value) in (str, int, float, bool))
        }
        return LoggedCall(name, args | converted, example | converted)
    return LoggedCall(name, None, example) if hidden else None
