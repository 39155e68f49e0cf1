"""The conformance suite of google/cel-spec, compared strictly: an int is not a uint, nor 0.0 a -0.0."""

import json

import pytest

from guardrails import cel
from guardrails.cel.check.checker import Checker
from guardrails.cel.check.types import type_of_value
from guardrails.cel.library import STANDARD
from guardrails.cel.syntax.parser import parse
from support.cel_values import typed
from support.shared import data_file

CASES = [json.loads(line) for line in data_file("cel-conformance.jsonl").read_bytes().splitlines()]
READERS = {
    "int": int,
    "uint": cel.UInt,
    "double": float,
    "bytes": bytes.fromhex,
    "type": cel.TypeValue,
    "list": lambda items: [decode(item) for item in items],
    "map": lambda pairs: {decode(key): decode(value) for key, value in pairs},
}


def decode(value):
    ((kind, content),) = value.items()
    return READERS[kind](content) if kind in READERS else content


def bindings(case):
    return {name: decode(value) for name, value in case.get("bindings", {}).items()}


def test_the_whole_suite_is_here():
    assert len(CASES) == 1668


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_evaluates_as_specified(case):
    if case.get("error"):
        with pytest.raises(cel.CelError):
            cel.compile(case["expr"]).evaluate(bindings(case))
    else:
        assert typed(cel.compile(case["expr"]).evaluate(bindings(case))) == typed(decode(case["value"]))


def test_the_checker_rejects_no_case_that_has_a_value():
    rejected = {}
    for case in CASES:
        if "value" in case and not case.get("unchecked"):
            checker = Checker(STANDARD, {name: type_of_value(value) for name, value in bindings(case).items()})
            checker.check(parse(case["expr"]))
            if checker.findings:
                rejected[case["expr"]] = checker.findings
    assert rejected == {}
