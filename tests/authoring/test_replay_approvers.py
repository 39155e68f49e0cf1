"""Replay checks logged approvals against the new policy's `approvers`."""

import json

import pytest

from guardrails import Guard


def policy(approvers):
    return json.dumps({"name": "p", "rules": [{"id": "pay", "effect": "ask", "approvers": approvers}]})


@pytest.mark.parametrize(
    ("approvers", "shown"),
    [
        ({"when": "approver.role == 'manager'", "self": True}, "0 would change, 0 unknown"),  # the logged policy
        ({"when": "approver.id == 'bob'", "self": True}, "0 would change, 0 unknown"),
        ({"when": "approver.id == 'cat'", "self": True}, "p/pay: 1 allow -> ask"),
        ({"count": 2, "self": True}, "p/pay: 1 allow -> ask"),
        ({"count": 1}, "p/pay: 1 allow -> ask"),
        ({"when": "has(approver.team)", "self": True}, "unknown (the log does not hold what `approvers` reads)"),
    ],
)
def test_an_approval_is_judged_again(cli, write, approvers, shown):
    guard = Guard.load(write(policy({"when": "approver.role == 'manager'", "self": True})))
    asked = guard.before_tool("pay", {}, context={"user": {"id": "bob"}})
    assert guard.resolve(asked, approved=True, by={"id": "bob", "role": "manager"}).effect == "allow"
    assert shown in cli("replay", "--policy", write(policy(approvers), "new.yaml"))[1]
