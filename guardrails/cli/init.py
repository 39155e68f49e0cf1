"""Write a starter policy, its tests, and the schemas with which an editor completes them. Nothing is overwritten.

examples:
  guardrails init
  guardrails init --tools agent:TOOLS -o policies/support.yaml
"""

import argparse
from pathlib import Path

from guardrails.authoring.drafts import save
from guardrails.authoring.sandbox import Application
from guardrails.authoring.starter import starter
from guardrails.cli import FINE
from guardrails.cli.options import add_application, application
from guardrails.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    default = "policies/policy.yaml"
    parser.add_argument("-o", "--output", type=Path, default=default, metavar="FILE", help=f"default: {default}")
    add_application(parser)


def run(options: argparse.Namespace) -> int:
    for path in save(starter(Application(**application(options))), options.output):
        print(printable(f"wrote {path}"))
    print(printable(f"next: guardrails test {options.output}"))
    return FINE
