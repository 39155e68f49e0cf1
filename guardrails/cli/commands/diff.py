"""Prove that a change to policies loosens nothing, or show an event that now gets through.

  guardrails diff old.yaml new.yaml
  guardrails diff main:policies/ policies/ --tools tools.json --markdown

The verdict is same or stricter (exit 0), or looser or unknown (exit 1).
"""

import argparse
import json

from guardrails.cli import FINE, FOUND_PROBLEM
from guardrails.cli.options import add_application, add_timeout, application
from guardrails.policy.loader import load_policies


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a file, a folder, pack:NAME, or a git REVISION:PATH")
    parser.add_argument("new", metavar="NEW", help="the same")
    add_application(parser)
    add_timeout(parser)
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON")
    formats.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")
    formats.add_argument("--tests", action="store_true", help="print the examples as policy tests")


def run(options: argparse.Namespace) -> int:
    # Imported here, so that `--help` works without the extra.
    from guardrails.authoring.diff import report
    from guardrails.authoring.diff.compare import compare
    from guardrails.authoring.diff.revisions import located

    given = application(options)
    schemas = None if given["tools"] is None else {tool.name: tool for tool in given["tools"]}
    parameters = None if schemas is None else {name: tool.parameters for name, tool in schemas.items()}
    with located(options.old) as (old, old_base), located(options.new) as (new, new_base):
        # The old version may name tools and arguments that the same change removes, so it is not checked against them.
        before = load_policies([old], None, given["functions"], old_base, kinds=given["kinds"])
        after = load_policies([new], parameters, given["functions"], new_base, kinds=given["kinds"])
        comparison = compare(before, after, schemas, options.timeout)
    if options.json:
        print(json.dumps(report.as_data(comparison), indent=2))
    else:
        lines = report.as_markdown if options.markdown else report.as_tests if options.tests else report.as_text
        print(*lines(comparison), sep="\n")
    return FINE if comparison.verdict in ("same", "stricter") else FOUND_PROBLEM
