"""Judge a log's events again under another policy, and show what would change.

It exits with 1 if anything changes. A decision is unknown if the log does not hold what a rule reads.

examples:
  guardrails replay --policy policies/
  guardrails replay decisions.jsonl --policy policies/learned.yaml --enforce
  guardrails replay --to-test 3f9a12c4 >> policies/support_test.yaml
"""

import argparse
import json
from dataclasses import asdict
from itertools import islice

from guardrails.audit.read.blocks import log_paths
from guardrails.audit.reading import decisions
from guardrails.authoring.replay.recorded_facts import stand_ins
from guardrails.authoring.replay.summary import Replay, replay
from guardrails.authoring.sandbox import Application, load_index
from guardrails.authoring.testing.case_writer import case_of_record
from guardrails.cli import FINE, FOUND_PROBLEM, CommandError
from guardrails.cli.options import add_application, add_json, application
from guardrails.cli.progress import ProgressLine
from guardrails.policy.problems import PolicyError
from guardrails.terminal import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="*", metavar="LOG", help="default: .guardrails/decisions.jsonl")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("-p", "--policy", action="append", help="a file, folder or pack:NAME; may be repeated")
    task.add_argument("--to-test", metavar="ID", help="print the decision with this id prefix as a test")
    parser.add_argument("--enforce", action="store_true", help="judge as if shadow rules were enforced")
    parser.add_argument("--fail-on-unknown", action="store_true", help="also exit with 1 if a decision is unknown")
    parser.add_argument(
        "--examples", type=int, default=3, metavar="N", help="examples to show for each group (default: 3)"
    )
    add_application(parser)
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    if options.to_test is not None:
        found = list(islice((each for each in decisions(*options.logs) if each["id"].startswith(options.to_test)), 2))
        if len(found) != 1:
            raise CommandError(f"{'more than one' if found else 'no'} decision's id starts with `{options.to_test}`")
        print("", *case_of_record(found[0]), sep="\n")
        return FINE
    given = Application(**application(options))
    try:
        index = load_index(options.policy, given, enforce=options.enforce)
    except PolicyError:  # it may only lack functions whose values the log holds
        if not (functions := stand_ins(decisions(*options.logs))):
            raise
        given = given._replace(functions=functions | dict(given.functions or {}))
        index = load_index(options.policy, given, enforce=options.enforce)
    with ProgressLine("replaying") as progress:
        result = replay(log_paths(options.logs), index, options.examples, progress)
    if options.json:
        print(json.dumps(asdict(result), indent=2))
    else:
        _show(result)
        policies = index.policies
        if any(rule.shadow for rule in policies.rules) or policies.default() is not policies.default(True):
            print("shadow rules have no effect here; add --enforce to see what they would change")
    return FOUND_PROBLEM if result.changed or (result.unknown and options.fail_on_unknown) else FINE


def _show(result: Replay) -> None:
    for group in result.groups:
        subject = f"{', '.join(group.rules)}: " if group.rules else ""
        why = f" (the log does not hold {group.needs})" if group.needs else ""
        print(printable(f"{subject}{group.count:,} {group.before} -> {group.after}{why}"))
        for example in group.examples:
            print(printable(f"  {example['id'][:8]}  {example['time'][:19]}Z  {example['event']}"))
        print()
    for hook in result.unrecorded_hooks:
        print(f"the policy uses {hook}, but some or all of the log has no such events")
    print(f"{counted(result.decisions, 'decision')}: {result.changed:,} would change, {result.unknown:,} unknown")
