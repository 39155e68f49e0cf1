"""Judge one call, or a JSON Lines file of calls.

  guardrails eval policy.yaml --tool refund --args '{"amount": 500}' --explain
  guardrails eval policy.yaml --event '{"hook": "before_agent", "text": "hello"}'
  guardrails eval policy.yaml --calls calls.jsonl --tools tools.json --log decisions.jsonl

A line holds the arguments of a hook, with `hook` unless it is before_tool: {"tool": ..., "args": ..., "session": ...}.
It may also be a conversation: {"prompt": ..., "calls": [{"tool": ..., "args": ..., "result": ...}]}.
State starts empty and is thrown away. Exit 1 means that something was denied or needs approval.
"""

import argparse
import json
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import Any

from guardrails.authoring.supplied_facts import SuppliedFacts
from guardrails.cel.errors import suggest
from guardrails.cel.runtime.interop import as_json
from guardrails.cli import COULD_NOT_RUN, FINE, FOUND_PROBLEM, CommandError
from guardrails.cli.event_files import calls_in, read_calls
from guardrails.cli.options import add_application, add_json, application
from guardrails.engine.hook_calls import HookCall, HookCallError, call_from, parse_json
from guardrails.events import Decision, Effect
from guardrails.guard import Guard
from guardrails.terminal import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="POLICY", help="a file, a folder or pack:NAME")
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--tool", metavar="NAME", help="judge a call of this tool")
    given.add_argument("--event", metavar="JSON", help="judge one event, written like a line of --calls")
    given.add_argument("--calls", metavar="FILE", help="judge each line of this file; - is standard input")
    parser.add_argument("--args", metavar="JSON", help="the arguments for --tool")
    parser.add_argument("--session", default="eval", help="the session of events that have none")
    parser.add_argument("--context", metavar="JSON", default="{}", help="the context of events that have none")
    parser.add_argument(
        "--facts", metavar="JSON", help="""values for the application's functions: {"tenant": {"limit": 100}}"""
    )
    add_application(parser)
    parser.add_argument("--log", metavar="FILE", help="add the decisions to this log; by default none is written")
    parser.add_argument(
        "--explain", action="store_true", help="show each rule's values, and how the effect was reached"
    )
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    calls = _calls(options)
    given = application(options)
    if options.tool and given["tools"] and options.tool not in (names := [tool.name for tool in given["tools"]]):
        raise CommandError(f"there is no tool `{options.tool}`; {suggest(options.tool, names) or 'see --tools'}")
    supplied, facts = SuppliedFacts(), _json_option(options, "facts")
    supplied.use(facts)
    given["functions"] = supplied.functions([facts], given["functions"])
    guard = Guard.load(*options.sources, **given, audit=options.log, state="memory")
    effects: Counter[Effect] = Counter()
    bad_lines = 0
    for call in calls:
        if isinstance(call, CommandError):
            print(printable(f"error: {call}"), file=sys.stderr)
            bad_lines += 1
        elif not options.calls or call.hook == "before_tool" or call.hook in guard._index.hooks:
            effects[_judge(guard, call, options)] += 1
    if not effects and not bad_lines:
        raise CommandError("there is nothing to judge")
    if options.calls and not options.json:
        print(f"{counted(effects.total(), 'decision')}: {', '.join(f'{effects[each]:,} {each}' for each in Effect)}")
    return COULD_NOT_RUN if bad_lines else FOUND_PROBLEM if effects[Effect.DENY] or effects[Effect.ASK] else FINE


def _calls(options: argparse.Namespace) -> Iterable[HookCall | CommandError]:
    defaults = {"session": options.session, "context": _json_option(options, "context")}
    if options.tool is not None:
        return [call_from(defaults | {"tool": options.tool, "args": _json_option(options, "args")})]
    if options.args is not None:
        raise CommandError("--args goes with --tool")
    if options.event is not None:
        return calls_in(_json_option(options, "event"), defaults, options.session)
    return read_calls(options.calls, defaults)


def _json_option(options: argparse.Namespace, name: str) -> Any:
    try:
        return parse_json(getattr(options, name) or "{}")
    except HookCallError as error:
        raise CommandError(f"--{name}: {error}") from None


def _judge(guard: Guard, call: HookCall, options: argparse.Namespace) -> Effect:
    explanation = call.on(guard.explain) if options.explain else None
    decision: Decision = call.on(guard)
    if options.json:
        print(json.dumps(decision.to_dict() | ({"explanation": explanation.as_dict()} if explanation else {})))
        return decision.effect
    line = f"{decision.effect:<8}{decision.tool or ''}{'' if call.hook == 'before_tool' else f' ({call.hook})'}"
    if decision.reason:
        line += f": {decision.reason}" + (f" [{', '.join(decision.rules)}]" if decision.rules else "")
    print(printable(line))
    if explanation:
        print(textwrap.indent(str(explanation), " " * 8))
        return decision.effect
    for name in decision.changed:
        print(printable(f"        {name} = {json.dumps(as_json(decision.outcome[name]))}"))
    if decision.shadow:
        print(printable(f"        in shadow: {decision.shadow.effect} [{', '.join(decision.shadow.rules)}]"))
    return decision.effect
