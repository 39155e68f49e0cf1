"""Write a starter policy, its tests, and the schemas for editor completion. Nothing is overwritten.

examples:
  guardrails init
  guardrails init config/policies
  guardrails init --tools agent:TOOLS -o policies/support.yaml
"""

import argparse
import shlex
from pathlib import Path

from guardrails.authoring.sandbox import Application
from guardrails.authoring.scaffold.drafts import save
from guardrails.authoring.scaffold.starter import starter
from guardrails.cli import FINE, CommandError
from guardrails.cli.options import add_application, application
from guardrails.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    place = parser.add_mutually_exclusive_group()
    place.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="default: policies")
    place.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: FOLDER/policy.yaml")
    add_application(parser)


def run(options: argparse.Namespace) -> int:
    folder = options.folder or Path("policies")
    if folder.suffix in (".yaml", ".yml"):
        raise CommandError(f"`{folder}` looks like a file, not a folder; name a file with `-o`")
    policy = options.output or folder / "policy.yaml"
    for path in save(starter(Application(**application(options))), policy):
        print(printable(f"wrote {path}"))
    print("next:")
    print("  1. edit the rules and their tests")
    print(printable(f"  2. run guardrails test {shlex.quote(str(policy))}"))
    print(printable(f"  3. in your agent, guard = Guard.load({str(policy)!r})"))
    return FINE
