"""Drafting a least-privilege policy from the calls that a log shows going ahead."""

from collections.abc import Iterator, Sequence
from typing import Any

from guardrails.audit.lines import Source
from guardrails.audit.reading import decisions
from guardrails.authoring.cases import case_of_decision
from guardrails.authoring.drafts import Draft, try_out
from guardrails.authoring.habits import Habit, Limit
from guardrails.authoring.naming import is_plain, literal, rule_id
from guardrails.authoring.recorded import event_of, filled
from guardrails.authoring.sandbox import Application
from guardrails.authoring.yaml_writer import flow
from guardrails.engine.schemas import ArgumentError, ToolSchema, schemas_by_name
from guardrails.errors import GuardrailsError

MAX_TOOLS = 1000
MAX_ARGUMENTS = 64
"""Of one tool; further ones get no condition."""
_EVERY_ARGUMENT = "[all arguments]"
"""Marks a call whose arguments are not in the log, so that any of them may have been anything."""
_STAND_IN = "example"
_MAX_EXAMPLE_LENGTH = 200
_HEAD = """\
# A draft, learned from {calls:,} recorded calls. It allows what the agent did, whether or not it should have: read it.
# To enforce it, remove `mode: shadow`.
version: 1
mode: shadow
default: deny
rules:"""


class _Tool:
    def __init__(self, name: str, example: dict[str, Any]) -> None:
        self.name = name
        self.example = example
        self.calls = 0
        self.habits: dict[str, Habit] = {}
        self.limits: dict[str, Limit] = {}


def learn(logs: Sequence[Source], application: Application | None = None) -> Draft:
    application = application or Application()
    schemas = None if application.tools is None else schemas_by_name(application.tools)
    tools = _observe(logs, schemas)
    # A parser may refuse a value that looked like a link or a path, so the draft is tried on every call.
    guard, declined = try_out(_policy(tools), application), set()
    for name, args in _calls(logs, schemas):
        if name in tools and name not in declined and guard.before_tool(name, filled(args)).response is not None:
            declined.add(name)
    for name in declined:
        tools[name].limits = {}
    policy = _policy(tools)
    return Draft(policy, "\n".join(_tests(tools, policy, application)) + "\n")


def _calls(logs: Sequence[Source], schemas: dict[str, ToolSchema] | None) -> Iterator[tuple[str, dict[str, Any]]]:
    for record in decisions(*logs):
        if record["hook"] == "before_tool" and not record.get("substituted"):
            event, _ = event_of(record)
            name, args = event["tool"]["name"], event["args"]
            if type(name) is not str or not name or (schemas is not None and name not in schemas):
                continue
            if type(args) is not dict:
                yield name, {_EVERY_ARGUMENT: None}
                continue
            try:
                converted = schemas[name].convert(filled(args)) if schemas else {}
            except ArgumentError:
                continue
            yield name, args | {key: value for key, value in converted.items() if _is_whole(args.get(key), value)}


def _is_whole(recorded: Any, converted: Any) -> bool:
    return recorded == filled(recorded) and (converted is None or type(converted) in (str, int, float, bool))


def _observe(logs: Sequence[Source], schemas: dict[str, ToolSchema] | None) -> dict[str, _Tool]:
    tools: dict[str, _Tool] = {}
    for name, args in _calls(logs, schemas):
        if name not in tools and len(tools) == MAX_TOOLS:
            raise GuardrailsError(f"the log names more than {MAX_TOOLS:,} tools; give the real ones with `--tools`")
        tool = tools.get(name) or tools.setdefault(name, _Tool(name, filled(args, _STAND_IN)))
        tool.calls += 1
        for key, value in args.items():
            if key not in tool.habits and len(tool.habits) < MAX_ARGUMENTS:
                tool.habits[key] = Habit(key)
            if key in tool.habits:
                tool.habits[key].see(value)
    if not tools:
        raise GuardrailsError("the log has no tool calls that went ahead, so there is nothing to learn from")
    for tool in tools.values():
        if _EVERY_ARGUMENT in tool.habits:
            tool.example.pop(_EVERY_ARGUMENT, None)
            continue
        declared: dict[str, Any] = schemas[tool.name].parameters.get("properties", {}) if schemas else tool.habits
        for key, habit in tool.habits.items():
            is_closed = schemas is not None and isinstance(declared.get(key), dict) and "enum" in declared[key]
            if key in declared and not is_closed and (limit := habit.limit(tool.calls)):
                tool.limits[key] = limit
    return dict(sorted(tools.items()))


def _is_listed(tool: _Tool) -> bool:
    return not tool.limits and is_plain(tool.name)


def _policy(tools: dict[str, _Tool]) -> str:
    lines, taken = [_HEAD.format(calls=sum(tool.calls for tool in tools.values()))], {"any-arguments"}
    if listed := [tool for tool in tools.values() if _is_listed(tool)]:
        lines += ["  # Their arguments were masked, or showed no pattern.", "  - id: any-arguments", "    tool:"]
        lines += [*(f"      - {flow(tool.name)} # {_times(tool)}" for tool in listed), "    effect: allow", ""]
    for tool in tools.values():
        if not _is_listed(tool):
            conditions = [limit.condition for limit in tool.limits.values()]
            lines += [f"  # {_times(tool)}", f"  - id: {flow(rule_id(tool.name, taken))}"]
            if is_plain(tool.name):
                lines.append(f"    tool: {flow(tool.name)}")
            else:
                conditions.insert(0, f"tool.name == {literal(tool.name)}")
            lines += ["    when: |", "      " + " &&\n      ".join(conditions), "    effect: allow", ""]
    return "\n".join(lines)


def _times(tool: _Tool) -> str:
    return f"{tool.calls:,} call{'s' * (tool.calls != 1)}"


def _tests(tools: dict[str, _Tool], policy: str, application: Application) -> Iterator[str]:
    guard = try_out(policy, application)
    yield from ("version: 1", "enforce: true # these hold in shadow and after it", "tests:")
    for name, tool in tools.items():
        args = {
            key: value[:_MAX_EXAMPLE_LENGTH] if type(value) is str and key not in tool.limits else value
            for key, value in tool.example.items()
        }
        yield from case_of_decision(f"{name} as it was called", guard.before_tool(name, args))
        for key, limit in tool.limits.items():
            yield from case_of_decision(
                f"{name} with another {key}", guard.before_tool(name, args | {key: limit.breach})
            )
    unseen = "never_called" + "_" * max((len(name) for name in tools if name.startswith("never_called")), default=0)
    yield from case_of_decision("a tool that was never called", guard.before_tool(unseen, {}))
