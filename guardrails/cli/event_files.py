"""Reading events from JSON Lines."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from guardrails.cli import CommandError
from guardrails.engine.hook_calls import HookCall, HookCallError, call_from, parse_json

MAX_LINE_LENGTH = 64 * 1024 * 1024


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
                except (CommandError, HookCallError) as error:
                    yield CommandError(f"{file}:{number}: {error}")
    except (UnicodeDecodeError, EOFError, zlib.error) as error:
        raise CommandError(f"cannot read `{file}`: {error}; it should be JSON Lines in UTF-8") from None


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
