"""Policy tests as pytest's collector and items."""

from argparse import Namespace
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from guardrails.authoring.sandbox import Application
from guardrails.authoring.testing.runner import run_case
from guardrails.authoring.testing.suites import Suite
from guardrails.errors import GuardrailsError


class PolicyTestFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        # The settings mirror command-line options, so the CLI's code parses them.
        cli, options = import_module("guardrails.cli"), import_module("guardrails.cli.options")
        settings = {key: self.config.getini(f"guardrails_{key}") or None for key in Application._fields}
        try:
            suite = Suite(self.path, Application(**options.application(Namespace(**settings))))
        except (GuardrailsError, cli.CommandError) as error:
            raise self.CollectError(str(error)) from None
        if not suite.cases:
            raise self.CollectError("this file has no tests")
        for number, (case, place) in enumerate(suite.cases):
            yield PolicyTest.from_parent(self, name=suite.name_of(case, place), suite=suite, number=number)


class PolicyTest(pytest.Item):
    def __init__(self, *, suite: Suite, number: int, **details: Any) -> None:
        super().__init__(**details)
        self._suite = suite
        self._number = number

    def runtest(self) -> None:
        result = run_case(self._suite, self._number)
        if result.problems:
            pytest.fail(str(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._suite.cases[self._number][1].problem("").line - 1, self.name
