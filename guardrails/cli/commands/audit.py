"""Read, verify and report on the decision log. The default verb is `show`.

Examples:
  guardrails audit                                  the latest decisions
  guardrails audit --effect deny --since 2h         filters; `guardrails audit show --help` lists them
  guardrails audit --follow
  guardrails audit verify --head 1042:9f2c...       has any record been changed, or the end cut off?
  guardrails audit stats
  guardrails audit query "select tool, count(*) from decisions group by all"
  guardrails audit export --output decisions.csv
  guardrails audit report --output report.html
"""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from typing import Any

from guardrails.cli.commands import audit_verbs
from guardrails.events import HOOKS, Effect

_VERBS = {
    "show": "print the latest decisions as a table",
    "verify": "check the hash chain, and print its head",
    "stats": "count decisions by tool and rule",
    "query": "run SQL over the table `decisions`",
    "export": "write decisions as CSV",
    "report": "write one self-contained HTML page",
}


def configure(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(title="verbs", metavar="VERB", dest="verb")
    show, verify, stats, query, export, report = commands = [
        verbs.add_parser(name, help=summary, description=summary) for name, summary in _VERBS.items()
    ]
    query.add_argument("sql", metavar="SQL", help="one SELECT statement, in DuckDB's dialect")
    for command in commands:
        command.add_argument(
            "logs", nargs="*", metavar="LOG", help="- is standard input (default: .guardrails/decisions.jsonl)"
        )
    for command in (show, verify, stats, query):
        command.add_argument("--json", action="store_true", help="print JSON; rows come one to a line")
    for command in (show, stats, query, export, report):
        _add_filters(command)
    show.add_argument("-n", "--last", type=_count, default=20, metavar="N", help="how many; 0 for all (default: 20)")
    show.add_argument("-f", "--follow", action="store_true", help="keep printing decisions as they are made")
    show.add_argument("--notes", action="store_true", help="also show policy loads, warnings and rotations")
    for command in (verify, report):
        command.add_argument(
            "--head", action="append", help="a head printed earlier, which must be in the log; may be repeated"
        )
    verify.add_argument(
        "--after", action="append", metavar="HEAD", help="trust this head, and check only the records after it"
    )
    query.add_argument("--csv", action="store_true", help="print CSV")
    export.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    report.add_argument("-o", "--output", metavar="FILE", default="report.html", help="default: report.html")
    report.add_argument(
        "--traces", action="append", default=[], metavar="FILE", help="a trace file to show in the report"
    )
    _default_to_show(parser)


def run(options: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON and CSV are always UTF-8; a terminal keeps its own encoding.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    verb: Callable[[argparse.Namespace], int] = getattr(audit_verbs, options.verb)
    return verb(options)


def _add_filters(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("filters", "All must hold. Repeat one to accept any of its values.")

    def add(name: str, **settings: Any) -> None:
        group.add_argument(name, action="append", default=[], **settings)

    add("--tool", metavar="GLOB")
    add("--effect", choices=[effect.value for effect in Effect])
    add("--rule", metavar="GLOB", help="`policy/id` or `id`; shadow rules count")
    add("--hook", choices=list(HOOKS), metavar="HOOK", help="such as before_tool")
    add("--session", metavar="ID", help="a masked one is found by its real value or its #tag")
    add("--user", metavar="ID", help="context.user.id, or whoever answered a question")
    add("--id", help="a call's id, or the start of a decision's")
    group.add_argument(
        "--state", metavar="STORE", help="the replicas' store, whose salt finds a masked user or session"
    )
    group.add_argument("--since", metavar="TIME", help="an age such as 2h or 7d, or a date or time in UTC")
    group.add_argument("--until", metavar="TIME", help="like --since; exclusive")


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 12:
        raise argparse.ArgumentTypeError("give a whole number, or 0 for all")
    return int(text)


def _default_to_show(parser: argparse.ArgumentParser) -> None:
    """argparse has no default subcommand, so insert `show` before it parses."""
    parse = parser.parse_known_args

    def parse_with_verb(args: Sequence[str], namespace: argparse.Namespace | None) -> Any:
        has_verb = bool(args) and args[0] in (*_VERBS, "-h", "--help")
        return parse(args if has_verb else ["show", *args], namespace)

    vars(parser)["parse_known_args"] = parse_with_verb
