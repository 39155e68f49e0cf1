"""Draft a least-privilege policy in shadow mode, with tests, from the tool calls in a log. Nothing is overwritten.

examples:
  guardrails learn
  guardrails learn decisions.jsonl --tools agent:TOOLS -o policies/support.yaml
"""

import argparse
from pathlib import Path

from guardrails.authoring.drafts import save
from guardrails.authoring.learning import learn
from guardrails.authoring.sandbox import Application
from guardrails.cli import FINE
from guardrails.cli.options import add_application, application
from guardrails.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    default = "policies/learned.yaml"
    parser.add_argument("logs", nargs="*", metavar="LOG", help="default: .guardrails/decisions.jsonl")
    parser.add_argument("-o", "--output", type=Path, default=default, metavar="FILE", help=f"default: {default}")
    add_application(parser)


def run(options: argparse.Namespace) -> int:
    for path in save(learn(options.logs, Application(**application(options))), options.output):
        print(printable(f"wrote {path}"))
    print(printable(f"next: read it, then run guardrails test {options.output}"))
    return FINE
