import json

import pytest

from guardrails import Guard
from guardrails.audit.read.stats import count
from guardrails.audit.reading import records
from guardrails.cli import main

POLICY = """
name: p
rules:
  - {id: big, tool: refund, when: args.amount > 100, effect: ask}
  - {id: huge, tool: refund, when: args.amount > 1000, effect: deny}
  - {id: unused, tool: wipe, effect: deny}
"""


def logged(tmp_path, *amounts):
    (tmp_path / "p.yaml").write_text(POLICY)
    guard = Guard.load(tmp_path / "p.yaml", audit=tmp_path / "log", state="memory")
    for amount in amounts:
        guard.before_tool("refund", {"amount": amount}, session=f"s{amount}")
    return tmp_path / "log"


@pytest.mark.parametrize(("amounts", "declared"), [((5000, 5000), True), ((5000, 500), False)])
def test_a_rule_is_not_credited_with_another_rules_denials(tmp_path, amounts, declared):
    found = list(records(logged(tmp_path, *amounts)))
    if not declared:
        del next(record for record in found if "loaded" in record)["loaded"]["effects"]
    rules = {rule["name"]: (rule["total"], rule["deny"]) for rule in count(found)["rules"]}
    assert rules == {"p/big": (2, 0), "p/huge": (amounts.count(5000),) * 2}


def test_a_filter_does_not_make_a_busy_rule_never_matched(tmp_path, capsys):
    main(["audit", "stats", str(logged(tmp_path, 5000, 5)), "--session", "s5", "--json"])
    figures = json.loads(capsys.readouterr().out)
    assert (figures["decisions"], figures["never_matched"]) == (1, ["p/unused"])
