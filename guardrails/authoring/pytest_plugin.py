"""Lets pytest collect `*_test.yaml` policy tests, when `--guardrails` or the `guardrails` setting asks for that.

pytest imports this module in every project that has the library installed, so it imports nothing else of ours.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: "pytest.Parser") -> None:
    summary = "collect *_test.yaml files as tests of guardrail policies"
    parser.getgroup("guardrails").addoption("--guardrails", action="store_true", help=summary)
    parser.addini("guardrails", summary, type="bool", default=False)
    parser.addini("guardrails_tools", "the tools' schemas, as for `guardrails test --tools`")
    parser.addini("guardrails_functions", "the application's functions, as for `guardrails test --functions`")
    parser.addini("guardrails_kinds", "the application's kinds of sensitive data, as for `guardrails test --kinds`")


def pytest_collect_file(file_path: Path, parent: "pytest.Collector") -> "pytest.Collector | None":
    is_asked = parent.config.getoption("guardrails") or parent.config.getini("guardrails")
    if not is_asked or not file_path.name.lower().endswith(("_test.yaml", "_test.yml")):
        return None
    files = import_module("guardrails.authoring.testing.pytest_items").PolicyTestFile
    collector: pytest.Collector = files.from_parent(parent, path=file_path)
    return collector
