"""Drafting a least-privilege policy from the logged calls that were allowed to run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from guardrails.audit.read.blocks import Progress, Source
from guardrails.audit.reading import decisions
from guardrails.authoring.learn.argument_profile import ArgumentProfile, Limit
from guardrails.authoring.learn.logged_calls import LoggedCall, calls_in
from guardrails.authoring.sandbox import Application
from guardrails.authoring.scaffold.drafts import PolicyDraft, try_out
from guardrails.authoring.scaffold.rule_text import is_plain, literal, rule_id
from guardrails.authoring.scaffold.sample_calls import lines_of_tests, unused_name
from guardrails.authoring.yaml_writer import flow
from guardrails.cel.check.json_schemas import type_of_schema
from guardrails.engine.tools.schemas import ToolSchema, schemas_by_name
from guardrails.errors import GuardrailsError
from guardrails.terminal import counted

MAX_TOOLS = 1000
MAX_ARGUMENTS = 64
"""The most arguments profiled for one tool; further ones get no condition."""
_MAX_EXAMPLE_LENGTH = 200
_HEAD = """\
# A draft, learned from {calls}. It allows what the agent did, whether or not it should have: read it.
# To enforce it, remove `mode: shadow`.
version: 1
mode: shadow
default: deny
rules:"""


class Learned(NamedTuple):
    policy: str
    tests: str
    tools: list[dict[str, Any]]
    """The `name`, `calls` and `conditions` of each tool."""
    left_out: Counter[str]
    """The number of calls that ran but that the draft does not allow, by cause."""

    @property
    def draft(self) -> PolicyDraft:
        return PolicyDraft(self.policy, self.tests)


class _ToolProfile:
    def __init__(self, first: LoggedCall) -> None:
        self.name = first.tool
        self.example = first.example
        self.calls = self.samples = 0
        self.limits: dict[str, Limit] = {}
        self._profiles: dict[str, ArgumentProfile] | None = {}
        """`None` once there is a call whose arguments are not in the log."""

    def add(self, call: LoggedCall) -> None:
        self.calls += not call.is_rewritten
        self.samples += 1
        if call.args is None or self._profiles is None:
            self._profiles = None
            self.example = self.example or call.example
            return
        for key, value in call.args.items():
            if key not in self._profiles and len(self._profiles) < MAX_ARGUMENTS:
                self._profiles[key] = ArgumentProfile(key)
            if key in self._profiles:
                self._profiles[key].add(value)

    def set_limits(self, schema: ToolSchema | None) -> None:
        shape = type_of_schema(schema.parameters) if schema else None
        declared = None if shape is None else shape.fields or {}
        for key, profile in (self._profiles or {}).items():
            is_open = declared is None or (key in declared and not declared[key].choices)
            if is_open and (limit := profile.limit(self.samples)):
                allows_absence = limit.condition.startswith("(")
                if shape is not None and key in shape.optional and not allows_absence:
                    limit = limit._replace(condition=f"{literal(key)} in args && {limit.condition}")
                self.limits[key] = limit


def learn(logs: Sequence[Source], application: Application | None = None, progress: Progress | None = None) -> Learned:
    """Draft a policy and its tests. The logs are read twice."""
    application = application or Application()
    schemas = None if application.tools is None else schemas_by_name(application.tools)
    left_out: Counter[str] = Counter()
    tools = _observe(calls_in(decisions(*logs, progress=progress), schemas, left_out))
    if not tools:
        causes = "".join(f"; for {counted(count, 'call')}, {cause}" for cause, count in left_out.items())
        problem = "there is nothing to learn from"
        raise GuardrailsError(problem + (causes or ": the log has no tool calls that went ahead"))
    for name, tool in tools.items():
        tool.set_limits(schemas[name] if schemas else None)
    _drop_broken_limits(tools, calls_in(decisions(*logs, progress=progress), schemas, Counter()), application)
    policy = _policy(tools)
    tests = ["version: 1", "enforce: true # so these tests pass with or without shadow mode"]
    tests += lines_of_tests(policy, application, list(_test_calls(tools)))
    summary = [
        {"name": name, "calls": tool.calls, "conditions": [limit.condition for limit in tool.limits.values()]}
        for name, tool in tools.items()
    ]
    return Learned(policy, "\n".join(tests) + "\n", summary, left_out)


def _observe(calls: Iterable[LoggedCall]) -> dict[str, _ToolProfile]:
    tools: dict[str, _ToolProfile] = {}
    for call in calls:
        if call.tool not in tools:
            if len(tools) == MAX_TOOLS:
                raise GuardrailsError(f"the log names more than {MAX_TOOLS:,} tools; give the real ones with `--tools`")
            tools[call.tool] = _ToolProfile(call)
        tools[call.tool].add(call)
    return dict(sorted(tools.items()))


def _drop_broken_limits(tools: dict[str, _ToolProfile], calls: Iterable[LoggedCall], application: Application) -> None:
    """Try each limit on every call and drop those that fail: a parser may reject what looked like a URL or path."""
    limits = [(tool, key) for tool in tools.values() for key in tool.limits]
    if not limits:
        return
    lines = ["rules:"]
    for number, (tool, key) in enumerate(limits):
        lines += [
            f"  - id: {number}",
            *_tool_and_when(tool.name, [f"!({tool.limits[key].condition})"]),
            "    effect: deny",
        ]
    guard, untried = try_out("\n".join(lines), application), sum(tool.samples for tool in tools.values())
    for call in islice(calls, untried):  # ignore records added to a live log since the first pass
        untried -= 1
        for rule in guard.before_tool(call.tool, call.example).rules:
            tool, key = limits[int(rule.rpartition("/")[2])]
            tool.limits.pop(key, None)
    if untried:
        raise GuardrailsError("the log was shorter when it was read again; learn from a copy that does not change")


def _tool_and_when(name: str, conditions: list[str]) -> list[str]:
    """The `tool` and `when` of a rule."""
    when = " &&\n      ".join(conditions if is_plain(name) else [f"tool.name == {literal(name)}", *conditions])
    return [f"    tool: {flow(name)}"] * is_plain(name) + ["    when: |", f"      {when}"]


def _is_listed(tool: _ToolProfile) -> bool:
    return not tool.limits and is_plain(tool.name)


def _policy(tools: dict[str, _ToolProfile]) -> str:
    total = sum(tool.calls for tool in tools.values())
    lines, taken = [_HEAD.format(calls=counted(total, "recorded call"))], {"any-arguments"}
    if listed := [tool for tool in tools.values() if _is_listed(tool)]:
        lines += ["  # Their arguments were masked, or showed no pattern.", "  - id: any-arguments", "    tool:"]
        lines += [
            *(f"      - {flow(tool.name)} # {counted(tool.calls, 'call')}" for tool in listed),
            "    effect: allow",
            "",
        ]
    for tool in tools.values():
        if not _is_listed(tool):
            conditions = [limit.condition for limit in tool.limits.values()]
            lines += [f"  # {counted(tool.calls, 'call')}", f"  - id: {flow(rule_id(tool.name, taken))}"]
            lines += [*_tool_and_when(tool.name, conditions), "    effect: allow", ""]
    return "\n".join(lines)


def _test_calls(tools: dict[str, _ToolProfile]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for name, tool in tools.items():
        args = {
            key: value[:_MAX_EXAMPLE_LENGTH] if type(value) is str and key not in tool.limits else value
            for key, value in tool.example.items()
        }
        yield f"{name} as it was called", name, args
        for key, limit in tool.limits.items():
            yield f"{name} with another {key}", name, args | {key: limit.counterexample}
    yield "a tool that was never called", unused_name("never_called", tools), {}
