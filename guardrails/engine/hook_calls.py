"""A hook's arguments as JSON data: a line of `eval --calls`, or a request to the service."""

import inspect
from functools import cache
from typing import Any, NamedTuple

from guardrails.cel.errors import CelError, suggest
from guardrails.engine.hooks import Hooks
from guardrails.errors import GuardrailsError
from guardrails.events import HOOKS
from guardrails.functions.registry import read_json

ARGS_NAMES = ("args", "arguments", "input", "tool_input", "parameters", "params")
MAX_FIELD_NAMES = 1_000
"""In characters. Each unknown name is compared with the known ones, which is slow."""
_ALIASES = {"name": "tool", "tool_name": "tool"} | dict.fromkeys(ARGS_NAMES[1:], "args")


class HookCallError(GuardrailsError):
    """The data does not describe a call of a hook."""


class HookCall(NamedTuple):
    """The arguments of one hook method."""

    hook: str
    arguments: dict[str, Any]

    def on(self, hooks: Hooks[Any]) -> Any:
        return getattr(hooks, self.hook)(**self.arguments)


def parse_json(text: str) -> Any:
    try:
        return read_json(text)
    except CelError as error:
        raise HookCallError(f"{error}; use straight quotes" if "\u201c" in text else str(error)) from None


@cache
def hook_fields(hook: str) -> dict[str, bool]:
    """The fields of a hook's call, and whether each is required."""
    parameters = inspect.signature(getattr(Hooks, hook)).parameters
    required = {name: each.default is each.empty for name, each in parameters.items() if name not in ("self", "schema")}
    return {"tool" if name == "name" else name: is_required for name, is_required in required.items()}


def call_from(fields: dict[str, Any]) -> HookCall:
    arguments = dict(fields)
    if not _ALIASES.keys().isdisjoint(fields):
        arguments = {ours: arguments.pop(theirs) for theirs, ours in _ALIASES.items() if theirs in fields} | arguments
    hook = arguments.pop("hook", "before_tool")
    if not isinstance(hook, str) or hook not in HOOKS:
        raise HookCallError(f"there is no hook `{hook}`; {suggest(str(hook), HOOKS) or 'they are ' + ', '.join(HOOKS)}")
    expected = hook_fields(hook)
    absent = expected.keys() - arguments.keys()
    if (unknown := arguments.keys() - expected.keys()) and len("".join(unknown)) > MAX_FIELD_NAMES:
        raise HookCallError(f"the names of unknown fields have more than {MAX_FIELD_NAMES:,} characters in all")
    for key in unknown:
        # Unknown keys, such as labels, are ignored unless they look like a mistake.
        is_stray_map = isinstance(arguments.pop(key), dict) and "args" in absent and key != "result"
        if advice := suggest(key, absent - {"call_id"}) or (is_stray_map and "put the arguments under `args`"):
            raise HookCallError(f"`{hook}` takes no `{key}`; {advice}")
    for name in absent:
        if expected[name] and name != "args":
            raise HookCallError(f"`{name}` is missing")
    if "tool" in expected:
        args = arguments.get("args", {})
        arguments["name"] = arguments.pop("tool")
        arguments["args"] = parse_json(args) if isinstance(args, str) and args.startswith("{") else args
    return HookCall(hook, arguments)
