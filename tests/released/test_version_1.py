"""What release 0.1.0 stored still opens, and a guard goes on from it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from guardrails import Guard
from guardrails.audit.reading import decisions
from guardrails.cli import main

ANN = {"session": "s1", "context": {"user": {"id": "ann"}}}
AN_HOUR_LATER = 1_800_003_600


@pytest.fixture(autouse=True)
def stored_files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v1"), tmp_path / "v1"))


def open_guard(now=AN_HOUR_LATER):
    return Guard.load("support.yaml", audit="decisions.jsonl", state="state.db", clock=lambda: now)


def test_the_policy_passes_its_tests():
    assert main(["test", "."]) == 0


def test_every_type_of_tracker_goes_on_from_its_stored_value():
    guard = open_guard()
    assert {entry.tracker.removeprefix("support/"): entry.value for entry in guard.state.entries()} == {
        "browsed": True,
        "orders": ["A1"],
        "recent": 2,
        "refunded": 250,
        "said": ["please write to the warehouse"],
    }
    assert guard.before_tool("refund", {"order": "A1", "amount": 251}, **ANN).reason == "over budget"
    assert guard.before_tool("refund", {"order": "A1", "amount": 50}, **ANN).effect == "allow"
    assert guard.state.value("refunded", "ann") == 300
    assert [guard.before_tool("mail", {"to": to}, **ANN).effect for to in ("warehouse", "eve")] == ["allow", "deny"]


def test_plain_values_still_count_once_they_are_made_secret():
    policy = Path("support.yaml")
    policy.write_text(re.sub(r"type: (text|set)", r"\g<0>\n    secret: true", policy.read_text()))
    guard = open_guard()
    assert [guard.before_tool("mail", {"to": to}, **ANN).effect for to in ("warehouse", "eve")] == ["allow", "deny"]
    assert guard.before_tool("refund", {"order": "A1", "amount": 50}, **ANN).effect == "allow"
    guard.close()
    assert b"warehouse" not in b"".join(path.read_bytes() for path in Path().glob("state.db*"))


def test_an_open_question_can_be_answered_once():
    guard = open_guard()
    [question] = guard.questions()
    assert guard.resolve(question.id, approved=True, by="bob").args == {"order": "A1", "amount": 200}
    assert guard.state.value("refunded", "ann") == 450
    assert guard.resolve(question.id, approved=True, by="bob").effect == "deny"


def test_the_chain_goes_on():
    open_guard().before_tool("lookup", {"order": "B2"}, **ANN)
    assert main(["audit", "verify", "decisions.jsonl"]) == 0
    assert list(decisions("decisions.jsonl"))[-1]["args"] == {"order": "B2"}


def test_the_reader_gives_each_record_a_cause():
    assert [f"{record['effect']} {record['cause']}" for record in decisions("decisions.jsonl")] == [
        "allow default",
        "allow rule",
        "allow rule",
        "deny rule",
        "deny default",
        "rewrite rule",
        "deny rule_failed",
        "deny invalid_arguments",
        "allow rule",
        "allow default",
        "deny host",
        "ask rule",
        "allow answer",
        "ask rule",
        "deny answer",
        "ask rule",
        "deny invalid_answer",
        "deny invalid_answer",
        "ask rule",
        "deny store_fault",
    ]


def test_the_log_replays_with_no_change_under_its_own_policy(capsys):
    assert main(["replay", "decisions.jsonl", "--policy", "support.yaml", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["decisions"], report["changed"]) == (20, 0)
