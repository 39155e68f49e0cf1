"""Reading events from JSON Lines."""

import gzip
import inspect
import io
import json
import sys
import zlib
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from guardrails.cel.errors import CelError, suggest
from guardrails.cli import CommandError
from guardrails.engine.hooks import Hooks
from guardrails.events import HOOKS
from guardrails.functions.registry import read_json

MAX_LINE_LENGTH = 64 * 1024 * 1024
_ALIASES = {"name": "tool", "tool_name": "tool"}
_ALIASES |= dict.fromkeys(("arguments", "input", "tool_input", "parameters", "params"), "args")


class HookCall(NamedTuple):
    """The arguments of one hook method."""

    hook: str
    arguments: dict[str, Any]

    def on(self, hooks: Hooks[Any]) -> Any:
        return getattr(hooks, self.hook)(**self.arguments)


def read_calls(file: str, defaults: dict[str, Any]) -> Iterator[HookCall | CommandError]:
    """Yield each event of a file, or an error for each bad line. The file may be gzipped; `-` is standard input."""
    opener: Any = gzip.open if file.endswith(".gz") else open
    standard_input: Any = sys.stdin.buffer
    try:
        with standard_input if file == "-" else opener(Path(file), "rb") as binary:
            text = io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]))
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise CommandError(f"{file}:{number}: the line is longer than {MAX_LINE_LENGTH >> 20} MiB")
                if line.strip() in ("[", "{"):
                    raise CommandError(f"{file}:{number}: write each call as one JSON object on one line")
                try:
                    yield from calls_in(parse_json(line), defaults, f"line-{number}") if line.strip() else ()
                except CommandError as error:
                    yield CommandError(f"{file}:{number}: {error}")
    except (UnicodeDecodeError, EOFError, zlib.error) as error:
        raise CommandError(f"cannot read `{file}`: {error}; it should be JSON Lines in UTF-8") from None


def parse_json(text: str) -> Any:
    try:
        return read_json(text)
    except CelError as error:
        raise CommandError(f"{error}; use straight quotes" if "\u201c" in text else str(error)) from None


def calls_in(value: Any, defaults: dict[str, Any], fallback_session: str) -> list[HookCall]:
    """A line is one event, or a recorded conversation: `{prompt, calls: [{tool, args, result}]}`."""
    if isinstance(value, list):
        return [call for item in value for call in _object(item, defaults, fallback_session)]
    return _object(value, defaults, fallback_session)


def _object(value: Any, defaults: dict[str, Any], fallback_session: str) -> list[HookCall]:
    if not isinstance(value, dict):
        raise CommandError('expected an object such as {"tool": "refund", "args": {"amount": 5}}')
    if not isinstance(value.get("calls"), list):
        return _with_result(defaults | value)
    common = {"session": value.get("session", fallback_session), "context": value.get("context", defaults["context"])}
    calls = [HookCall("before_agent", {"text": value["prompt"], **common})] if "prompt" in value else []
    for entry in value["calls"]:
        if not isinstance(entry, dict):
            raise CommandError("each entry of `calls` must be an object")
        calls += _with_result(common | entry)
    return calls


def _with_result(fields: dict[str, Any]) -> list[HookCall]:
    """A call that is recorded with its result is two events."""
    if "hook" in fields or "result" not in fields:
        return [call_from(fields)]
    return [call_from(fields), call_from(fields | {"hook": "after_tool"})]


@cache
def _signature(hook: str) -> dict[str, bool]:
    """Whether each parameter of a hook's method is required."""
    parameters = inspect.signature(getattr(Hooks, hook)).parameters
    required = {name: each.default is each.empty for name, each in parameters.items() if name not in ("self", "schema")}
    return {"tool" if name == "name" else name: is_required for name, is_required in required.items()}


def call_from(fields: dict[str, Any]) -> HookCall:
    arguments = {ours: fields[theirs] for theirs, ours in _ALIASES.items() if theirs in fields}
    arguments |= {key: value for key, value in fields.items() if key not in _ALIASES}
    hook = arguments.pop("hook", "before_tool")
    if not isinstance(hook, str) or hook not in HOOKS:
        raise CommandError(f"there is no hook `{hook}`; {suggest(str(hook), HOOKS) or 'they are ' + ', '.join(HOOKS)}")
    expected = _signature(hook)
    absent = expected.keys() - arguments.keys()
    for key in arguments.keys() - expected.keys():
        # Unknown keys, such as labels, are ignored unless they look like a mistake.
        is_stray_map = isinstance(arguments.pop(key), dict) and "args" in absent and key != "result"
        if advice := suggest(key, absent - {"call_id"}) or (is_stray_map and "put the arguments under `args`"):
            raise CommandError(f"`{hook}` takes no `{key}`; {advice}")
    if missing := [name for name in absent if expected[name] and name != "args"]:
        raise CommandError(f"`{missing[0]}` is missing")
    if "tool" in expected:
        args = arguments.get("args", {})
        arguments["name"] = arguments.pop("tool")
        arguments["args"] = parse_json(args) if isinstance(args, str) and args.startswith("{") else args
    return HookCall(hook, arguments)
