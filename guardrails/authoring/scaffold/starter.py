"""The policy and tests that `guardrails init` writes."""

import re

from guardrails.authoring.sandbox import Application
from guardrails.authoring.scaffold.drafts import PolicyDraft
from guardrails.authoring.scaffold.rule_text import is_plain
from guardrails.authoring.scaffold.sample_calls import lines_of_tests, sample_arguments, unused_name
from guardrails.authoring.yaml_writer import flow
from guardrails.engine.tools.schemas import schemas_by_name

_READS = re.compile(r"(?:get|list|read|search|find|look_?up|describe|count|show)(?![a-z])")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MAY_ACT = frozenset({"and", "or", "then", "replace", "delete", "remove", "update", "write"})
_EXAMPLE = PolicyDraft(
    """\
# Replace `refund` with a tool of your own, then run `guardrails test`.
version: 1
vars:
  limit: 100
rules:
  - id: big-refund
    tool: refund
    when: args.amount > vars.limit # CEL; if it cannot be evaluated, the call is denied
    effect: deny # or allow, ask, rewrite
    reason: refunds over ${vars.limit} need a person
""",
    """\
version: 1
tests:
  - name: a refund at the limit goes ahead
    tool: refund
    args: {amount: 100}
    expect: allow

  - name: a larger one is refused
    tool: refund
    args: {amount: 101}
    expect: {effect: deny, rules: big-refund, reason: over 100}

  - name: a refund with no amount is refused
    tool: refund
    expect: {effect: deny, fails: big-refund}
""",
)


def starter(application: Application) -> PolicyDraft:
    if application.tools is None:
        return _EXAMPLE
    schemas = schemas_by_name(application.tools)
    reading = [name for name in schemas if is_plain(name) and _only_reads(name)]
    acting = [name for name in schemas if is_plain(name) and name not in reading]
    lines = [
        "version: 1",
        "default: ask # for a tool that no rule allows",
        "rules:" if reading or acting else "rules: []",
    ]
    if reading:
        lines += [
            "  # Their names suggest that these tools are read-only. Check that they are.",
            *_rule("reads", reading, "allow"),
        ]
    if acting:
        lines += ["  # To let a tool run without approval, move it to an `allow` rule with a `when`."]
        lines += [*_rule("acts", acting, "ask"), "    reason: ${tool.name} needs a person's approval"]
    policy = "\n".join(lines) + "\n"
    calls = [(name, name, sample_arguments(schema.parameters)) for name, schema in schemas.items()]
    calls.append(("any other tool", unused_name("other_tool", schemas), {}))
    return PolicyDraft(policy, "\n".join(["version: 1", *lines_of_tests(policy, application, calls), ""]))


def _only_reads(name: str) -> bool:
    """Guess from its name whether a tool is read-only. One with a second verb, like `search_and_replace`, is not."""
    words = [word.lower() for word in _WORD.findall(name)]
    return bool(_READS.match(name)) and _MAY_ACT.isdisjoint(words)


def _rule(name: str, tools: list[str], effect: str) -> list[str]:
    return [f"  - id: {name}", "    tool:", *(f"      - {flow(tool)}" for tool in tools), f"    effect: {effect}"]
