"""Draft a least-privilege policy in shadow mode, with tests, from the tool calls in a log. Nothing is overwritten.

examples:
  guardrails learn
  guardrails learn decisions.jsonl --tools agent:TOOLS -o policies/support.yaml
"""

import argparse
import json
import shlex
from pathlib import Path

from guardrails.audit.read.blocks import log_paths
from guardrails.authoring.learn.policy_draft import learn
from guardrails.authoring.sandbox import Application
from guardrails.authoring.scaffold.drafts import save
from guardrails.cli import FINE
from guardrails.cli.options import add_application, add_json, application
from guardrails.cli.progress import ProgressLine
from guardrails.terminal import counted, printable


def configure(parser: argparse.ArgumentParser) -> None:
    default = "policies/learned.yaml"
    parser.add_argument("logs", nargs="*", metavar="LOG", help="default: .guardrails/decisions.jsonl")
    parser.add_argument("-o", "--output", type=Path, default=default, metavar="FILE", help=f"default: {default}")
    add_application(parser)
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    with ProgressLine("learning") as progress:
        learned = learn(log_paths(options.logs), Application(**application(options)), progress)
    files = list(map(str, save(learned.draft, options.output)))
    if options.json:
        print(json.dumps({"files": files, "tools": learned.tools, "left_out": learned.left_out}, indent=2))
        return FINE
    calls = sum(tool["calls"] for tool in learned.tools)
    print(f"learned from {counted(calls, 'call')} of {counted(len(learned.tools), 'tool')}")
    for cause, count in learned.left_out.items():
        print(f"left out {counted(count, 'call')}: {cause}")
    for file in files:
        print(printable(f"wrote {file}"))
    print(printable(f"next: read it, then run guardrails test {shlex.quote(files[0])}"))
    return FINE
