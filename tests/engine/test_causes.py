"""`Decision.cause` and `Decision.to_dict`."""

import json
from datetime import date

import pytest

from guardrails.audit.reading import decisions
from guardrails.cli import main

POLICY = """
    name: policy
    default: deny
    rules:
      - {id: known, tool: [pay, mail], effect: allow}
      - {id: big, tool: pay, when: args.amount > 100, effect: deny}
      - {id: check, tool: mail, effect: ask}
"""


def pay(amount: float = None): ...  # noqa: RUF013


def mail(): ...


def decide_everything(guard):
    ask = guard.before_tool
    return [
        guard.before_tool("pay", {"amount": 1}),
        guard.before_tool("pay", {"amount": 500}),
        guard.before_tool("pay", {}),
        guard.before_tool("pay", {"amount": "plenty"}),
        guard.before_tool("other"),
        guard.resolve(ask("mail"), approved=True, by="ann"),
        guard.resolve(ask("mail"), approved=False, by="ann"),
        guard.resolve("unknown", approved=True, by="ann"),
        guard.before_tool(""),
    ]


def test_each_decision_names_its_cause_and_the_log_has_it(load):
    made = decide_everything(load(POLICY, tools=[pay, mail]))
    assert [each.cause for each in made] == [
        *("rule", "rule", "rule_failed", "invalid_arguments", "default"),
        *("answer", "answer", "invalid_answer", "internal_error"),
    ]
    logged = {record["id"]: record["cause"] for record in decisions()}
    assert [logged[each.id] for each in made] == [each.cause for each in made]


def test_a_fault_of_the_store_or_the_log_is_the_cause(load, tmp_path):
    guard = load(POLICY, state=tmp_path / "state.db")
    guard.close()
    (tmp_path / "state.db").write_bytes(b"junk" * 4096)
    assert guard.before_tool("mail").cause == "store_fault"
    assert load(POLICY, audit=lambda record: 1 / 0).before_tool("pay", {"amount": 1}).cause == "log_fault"


def test_replay_does_not_depend_on_the_wording_of_reasons(load, home, tmp_path):
    decide_everything(load(POLICY, tools=[pay, mail]))
    log = home / "decisions.jsonl"
    reworded = [json.loads(line) | {"reason": "other words"} for line in log.read_text().splitlines()]
    log.write_text("".join(json.dumps(record) + "\n" for record in reworded))
    assert main(["replay", str(log), "--policy", str(tmp_path / "policy.yaml")]) == 0


def test_to_dict_is_json_whatever_the_arguments_hold(load):
    args = {"amount": float("nan"), "day": date(2027, 1, 2), "raw": b"\xff", "other": object(), "tags": ("a",)}
    data = load(POLICY).before_tool("pay", args).to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert data["args"] == {
        "amount": "NaN",
        "day": "2027-01-02T00:00:00Z",
        "raw": "ff",
        "other": "[object]",
        "tags": ["a"],
    }
    assert (type(data["effect"]), data["effect"], data["cause"]) == (str, "deny", "rule_failed")


@pytest.mark.parametrize("result", ["swordfish", {"pin": "swordfish"}])
def test_to_dict_does_not_hold_a_withheld_result(load, result):
    guard = load("rules: [{id: all, hook: after_tool, effect: deny}]")
    assert "swordfish" not in repr(guard.after_tool("read", {}, result).to_dict())
