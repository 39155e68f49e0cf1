"""Every row of the tables in docs/reference/functions.md, run through a guard."""

import json
import re

import pytest

from support.shared import ROOT

PAGE = (ROOT / "docs/reference/functions.md").read_text(encoding="utf-8")
TABLES = re.findall(r"^\| Expression \| Result \|\n\|---\|---\|\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
ROWS = [re.fullmatch(r"\| `(.+)` \| `(.+)` \|", row).groups() for table in TABLES for row in table.splitlines()]


def test_the_page_has_its_examples():
    assert len(ROWS) > 50


@pytest.mark.parametrize(("expression", "expected"), ROWS)
def test_an_example_gives_the_result_shown(load, expression, expected):
    rule = {"id": "example", "hook": "after_tool", "effect": "rewrite", "set": {"result": f"[{expression}]"}}
    guard = load(json.dumps({"rules": [rule]}), state="memory", audit=None)
    assert guard.after_tool("any", {}, None).result == [json.loads(expected)]
