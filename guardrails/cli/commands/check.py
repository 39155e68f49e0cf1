"""Load policies and report every problem in them.

  guardrails check policies/
  guardrails check policy.yaml --tools tools.json
  guardrails check policy.yaml --tools myapp.agent:TOOLS

With --tools, rules are also checked against the tools' names and schemas.
With --deep, a solver looks for rules that can never match, or that other rules make redundant.
"""

import argparse
import json

from guardrails.cli import FINE, FOUND_PROBLEM
from guardrails.cli.options import add_application, add_json, add_timeout, application, require_sources
from guardrails.events import HOOKS
from guardrails.policy.loader import PolicySet, load_policies
from guardrails.policy.problems import PolicyError, Problem, in_order
from guardrails.policy.rules import Rule
from guardrails.terminal import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="POLICY", help="a file, a folder or pack:NAME")
    add_application(parser)
    parser.add_argument("--strict", action="store_true", help="exit 1 on warnings too")
    parser.add_argument("--deep", action="store_true", help="also find rules that never match or are redundant")
    add_timeout(parser)
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    require_sources(options.sources)
    given = application(options)
    tools = None if given["tools"] is None else {tool.name: tool.parameters for tool in given["tools"]}
    loaded: PolicySet | None = None
    try:
        loaded = load_policies(options.sources, tools, given["functions"], kinds=given["kinds"])
        problems = loaded.warnings
    except PolicyError as error:
        problems = error.problems
    if loaded and options.deep:
        from guardrails.authoring.diff.redundancy import deep_problems

        schemas = None if tools is None else {tool.name: tool for tool in given["tools"]}
        problems = in_order([*problems, *deep_problems(loaded, schemas, options.timeout)])
    uncovered = _uncovered(loaded, list(tools)) if loaded and tools else []
    passed = loaded is not None and not (options.strict and problems)
    if options.json:
        report = {"ok": passed, "problems": [problem._asdict() for problem in problems], "uncovered_tools": uncovered}
        report["holds_answers"] = [rule.name for rule in _holding(loaded)] if loaded else []
        rules = [rule.name for rule in loaded.rules] if loaded else []
        print(json.dumps(report | {"rules": rules, "digest": loaded.digest if loaded else None}, indent=2))
    else:
        _print(loaded, problems, uncovered)
    return FINE if passed else FOUND_PROBLEM


def _uncovered(loaded: PolicySet, tools: list[str]) -> list[str]:
    rules = [rule for rule in loaded.rules if any(HOOKS[hook].has_tool for hook in rule.hooks)]
    named = {name for rule in rules if rule.tools and not rule.except_tools for name in rule.tools.names}
    return [tool for tool in tools if tool not in named and not any(rule.covers(tool) for rule in rules)]


def _holding(loaded: PolicySet) -> list[Rule]:
    return [rule for rule, kinds in loaded.masks.items() if kinds is None]


def _print(loaded: PolicySet | None, problems: list[Problem], uncovered: list[str]) -> None:
    for problem in problems:
        print(problem, end="\n\n")
    if loaded is None:
        print(counted(len(problems), "error"))
        return
    if uncovered:
        print(
            printable(
                f"no rule covers these tools, so they get the default, {loaded.default()}: {', '.join(uncovered)}"
            )
        )
    for is_shadow, when in (False, "are held"), (True, "will be held, once out of shadow mode,"):
        if names := [rule.name for rule in _holding(loaded) if rule.shadow is is_shadow]:
            print(printable(f"streamed answers {when} until they are whole, by: {', '.join(names)}"))
    summary = f"ok: {counted(len(loaded.rules), 'rule')} in {counted(len(loaded.files), 'file')}"
    print(f"{summary}, {counted(len(problems), 'warning')}" if problems else summary)
