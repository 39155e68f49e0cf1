"""Reading events from JSON Lines."""

import gzip
import inspect
import io
import json
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from guardrails.cel.errors import CelError, suggest
from guardrails.cli import CommandError
from guardrails.engine.hooks import Hooks
from guardrails.events import HOOKS
from guardrails.functions.table import read_json

MAX_LINE_LENGTH = 64 * 1024 * 1024
_ALIASES = {"tool": "name", "arguments": "args"}


class Call(NamedTuple):
    """The arguments of one hook method."""

    hook: str
    arguments: dict[str, Any]

    def on(self, hooks: Hooks[Any]) -> Any:
        return getattr(hooks, self.hook)(**self.arguments)


def read_calls(file: str, defaults: dict[str, Any]) -> Iterator[Call | CommandError]:
    """Each event of a file, which may be gzipped, or of standard input for `-`; and an error for each bad line."""
    opener: Any = gzip.open if file.endswith(".gz") else open
    standard_input: Any = sys.stdin.buffer
    try:
        with standard_input if file == "-" else opener(Path(file), "rb") as binary:
            text = io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]))
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise CommandError(f"{file}:{number}: the line is longer than {MAX_LINE_LENGTH >> 20} MiB")
                try:
                    yield from calls_in(parse_json(line), defaults, f"line-{number}") if line.strip() else ()
                except CommandError as error:
                    yield CommandError(f"{file}:{number}: {error}")
    except (UnicodeDecodeError, EOFError) as error:
        raise CommandError(f"cannot read `{file}`: {error}; it should be JSON Lines in UTF-8") from None


def parse_json(text: str) -> Any:
    try:
        return read_json(text)
    except CelError as error:
        advice = "use straight quotes" if "\u201c" in text else "write each call as one JSON object on one line"
        raise CommandError(f"{error}; {advice}") from None


def calls_in(value: Any, defaults: dict[str, Any], fallback_session: str) -> list[Call]:
    """A line is one event, or a recorded conversation: `{prompt, calls: [{tool, args, result}]}`."""
    if isinstance(value, list):
        return [call for item in value for call in _object(item, defaults, fallback_session)]
    return _object(value, defaults, fallback_session)


def _object(value: Any, defaults: dict[str, Any], fallback_session: str) -> list[Call]:
    if not isinstance(value, dict):
        raise CommandError('expected an object such as {"tool": "refund", "args": {"amount": 5}}')
    if not isinstance(value.get("calls"), list):
        return [call_from(defaults | value)]
    common = {"session": value.get("session", fallback_session), "context": value.get("context", defaults["context"])}
    calls = [Call("before_agent", {"text": value["prompt"], **common})] if "prompt" in value else []
    for entry in value["calls"]:
        if not isinstance(entry, dict):
            raise CommandError("each entry of `calls` must be an object")
        shared = {key: entry[key] for key in entry.keys() & {"tool", "name", "args", "arguments"}} | common
        calls.append(call_from(shared))
        if "result" in entry:
            calls.append(call_from(shared | {"hook": "after_tool", "result": entry["result"]}))
    return calls


@cache
def _signature(hook: str) -> dict[str, bool]:
    """Whether each parameter of a hook's method is required."""
    parameters = inspect.signature(getattr(Hooks, hook)).parameters
    return {name: each.default is each.empty for name, each in parameters.items() if name not in ("self", "schema")}


def call_from(fields: dict[str, Any]) -> Call:
    arguments = {_ALIASES.get(key, key): value for key, value in fields.items()}
    hook = arguments.pop("hook", "before_tool")
    if not isinstance(hook, str) or hook not in HOOKS:
        raise CommandError(f"there is no hook `{hook}`; {suggest(str(hook), HOOKS) or 'they are ' + ', '.join(HOOKS)}")
    expected = _signature(hook)
    if "args" in expected:
        arguments.setdefault("args", {})
    for key in arguments.keys() - expected.keys():
        # Other keys, such as labels, are the file's own business, unless they look like a slip.
        if advice := suggest(key, [*_ALIASES, "hook", *(expected.keys() - arguments.keys()), "args"]):
            raise CommandError(f"`{hook}` takes no `{key}`; {advice}")
        del arguments[key]
    if missing := [name for name, required in expected.items() if required and name not in arguments]:
        raise CommandError(f"`{'tool' if missing[0] == 'name' else missing[0]}` is missing")
    return Call(hook, arguments)
