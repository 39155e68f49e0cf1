"""Run the policies' test files. The tests of NAME.yaml are in NAME_test.yaml.

examples:
  guardrails test                            every test below policies/, or else below this folder
  guardrails test policies/support.yaml      the tests of one policy
  guardrails test --coverage 100             fail unless every rule is seen to match and not to match
  guardrails test --junit results.xml
"""

import argparse
import json
from dataclasses import asdict
from math import floor
from pathlib import Path
from textwrap import indent
from typing import Any

from guardrails.authoring.sandbox import Application
from guardrails.authoring.testing.runner import ResultSet, run_tests
from guardrails.cli import COULD_NOT_RUN, FINE, FOUND_PROBLEM
from guardrails.cli.options import add_application, add_json, application
from guardrails.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="PATH", help="test files, policies, folders or pack:NAME")
    parser.add_argument("-k", "--only", default="", metavar="TEXT", help="run only the tests whose name contains this")
    parser.add_argument("-v", "--verbose", action="store_true", help="also list the tests that pass")
    parser.add_argument(
        "--coverage",
        nargs="?",
        const=0.0,
        type=_percent,
        metavar="PERCENT",
        help="list the rule outcomes that no test covers, and fail below PERCENT",
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    add_application(parser)
    add_json(parser)


def _percent(text: str) -> float:
    try:
        if 0 <= (percent := float(text.removesuffix("%"))) <= 100:
            return percent
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"`{printable(text)}` is not a number from 0 to 100; put paths before this option")


def run(options: argparse.Namespace) -> int:
    sources = options.sources or ["policies" if Path("policies").is_dir() else "."]
    report = run_tests(sources, Application(**application(options)), options.only)
    shortfall = _shortfall(report, sources, options)
    if options.junit:
        from guardrails.authoring.testing.junit import junit_xml

        options.junit.parent.mkdir(parents=True, exist_ok=True)
        options.junit.write_bytes(junit_xml(report, shortfall))
    if options.json:
        print(json.dumps(_as_json(report, shortfall), indent=2))
    else:
        _show(report, shortfall, options)
    return COULD_NOT_RUN if report.broken else FOUND_PROBLEM if report.failed or shortfall else FINE


def _shortfall(report: ResultSet, sources: list[str], options: argparse.Namespace) -> str | None:
    if not report.results and not report.broken:
        wanted = f"test named like `{options.only}`" if options.only else "`*_test.yaml` file"
        named = ", ".join(f"`{each}`" for each in sources)
        return f"no tests: there is no {wanted} for {named}; the tests of NAME.yaml go in NAME_test.yaml"
    if report.coverage.percent < (options.coverage or 0):
        return f"rule coverage is below {options.coverage:g}%"
    return None


def _show(report: ResultSet, shortfall: str | None, options: argparse.Namespace) -> None:
    for error in dict.fromkeys(map(str, report.broken.values())):
        print(error, end="\n\n")
    for result in report.results:
        if result.problems:
            print(printable(f"FAILED {result.file}: {result.name}"), indent(str(result), "  "), "", sep="\n")
        elif options.verbose:
            print(printable(f"passed {result.file}: {result.name}"))
    for each in report.coverage.rules if options.coverage is not None else ():
        if each.missing:
            wanted = " or ".join("matches" if gap == "matched" else "does not match" for gap in each.missing)
            print(printable(f"{each.file}:{each.line}: no test shows that {each.rule} {wanted}"))
    if report.results or report.broken:
        counts = [f"{len(report.results) - len(report.failed)} passed"]
        counts += [f"{len(report.failed)} failed"] if report.failed else []
        counts += [f"{len(report.broken)} of the files could not be run"] if report.broken else []
        covered = "" if report.broken else f"; rule coverage {floor(report.coverage.percent * 10) / 10:g}%"
        print(", ".join(counts) + covered)
    if shortfall:
        print(printable(shortfall))


def _as_json(report: ResultSet, shortfall: str | None) -> dict[str, Any]:
    return {
        "ok": not (report.broken or report.failed or shortfall),
        "passed": len(report.results) - len(report.failed),
        "failed": len(report.failed),
        "shortfall": shortfall,
        "tests": [
            vars(result) | {"passed": not result.problems, "problems": [each._asdict() for each in result.problems]}
            for result in report.results
        ],
        "errors": [problem._asdict() for error in report.broken.values() for problem in error.problems],
        "coverage": {
            "percent": None if report.broken else report.coverage.percent,
            "rules": list(map(asdict, report.coverage.rules)),
        },
    }
