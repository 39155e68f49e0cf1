"""The stateful policies in `policies/examples` do what their first lines say."""

from datetime import datetime

import pytest

import guardrails
from support.shared import ROOT

ANN, BOB = ({"user": {"id": name}} for name in ("ann", "bob"))
HOUR = 3600


@pytest.fixture
def example(clock):
    return lambda name: guardrails.Guard.load(ROOT / "policies" / "examples" / f"{name}.yaml", clock=clock)


def refund(guard, amount=1, session="s1", context=ANN, **args):
    return guard.before_tool("refund", {"amount": amount, **args}, session=session, context=context)


def test_three_refunds_per_conversation(example):
    guard = example("refund-count")
    assert [refund(guard).effect for _ in range(4)] == ["allow"] * 3 + ["deny"]
    assert refund(guard, session="s2").effect == "allow"
    assert refund(guard, session=None).effect == "deny"
    assert refund(example("refund-count")).reason == "a conversation may have at most 3 refunds"


def test_a_sliding_budget_follows_the_user_and_frees_each_refund_after_a_day(example, clock):
    guard = example("daily-budget")
    assert refund(guard, 300).effect == "allow"
    clock.now += 12 * HOUR
    assert refund(guard, 200.01, session="s2").reason == "refunds are limited to 500 in 24 hours, and 300 is spent"
    assert refund(guard, 200, session="s2").effect == "allow"
    assert refund(guard, 500, context=BOB).effect == "allow"
    clock.now += 12 * HOUR
    assert [refund(guard, amount).effect for amount in (301, 300)] == ["deny", "allow"]


@pytest.mark.parametrize("name", ["daily-budget", "calendar-budget"])
def test_a_budget_cannot_be_dodged(example, name):
    guard = example(name)
    assert {refund(guard, amount).effect for amount in (-100, float("nan"), "5", None)} == {"deny"}
    assert {refund(guard, context=context).effect for context in (None, {}, {"user": {"id": None}})} == {"deny"}
    assert guard.state.entries() == []


def test_a_calendar_budget_starts_again_at_local_midnight(example, clock):
    guard = example("calendar-budget")
    effects = []
    for moment in ("2027-07-01T00:01+01:00", "2027-07-01T23:59+01:00", "2027-07-02T00:01+01:00"):
        clock.now = datetime.fromisoformat(moment).timestamp()
        effects.append(refund(guard, 500).effect)
    assert effects == ["allow", "deny", "allow"]


def test_only_an_order_that_was_looked_up_is_refunded(example):
    guard = example("lookup-first")
    guard.before_tool("lookup_order", {"order_id": "A1"}, session="s1")
    assert refund(guard, order_id="A1").reason == "look the order up before refunding it"
    guard.after_tool("lookup_order", {"order_id": "A1"}, {"total": 5}, session="s1")
    assert refund(guard, order_id="A1").effect == "allow"
    assert {refund(guard, order_id=other).effect for other in ("A2", ["A1"], 1, None)} == {"deny"}
    assert refund(guard, order_id="A1", session="s2").effect == "deny"


def test_no_outside_mail_after_reading_the_web(example):
    guard = example("mail-after-web")

    def mail(**args):
        return guard.before_tool("send_email", args, session="s1")

    assert mail(to="eve@example.org").effect == "allow"
    guard.before_tool("fetch_url", {"url": "https://example.org"}, session="s1")
    assert "has read the web" in mail(to="eve@example.org").reason
    assert mail(to="ann@example.com", bcc=["Eve <eve@example.org>"]).effect == "deny"
    assert mail(to="Ann <ann@example.com>", cc=None, bcc=[]).effect == "allow"


def test_a_conversation_stops_when_its_tokens_are_spent(example):
    guard = example("token-budget")
    usage = {"input_tokens": 90_000, "output_tokens": 10_000, "total_tokens": 100_000}
    effects = []
    for _ in range(3):
        effects.append(guard.before_model([{"role": "user", "text": "go on"}], session="s1").effect)
        guard.after_model("more", usage=usage, session="s1")
    assert effects == ["allow", "allow", "deny"]


def test_the_same_call_is_stopped_after_five_times(example, clock):
    guard = example("repeated-call")
    assert [refund(guard, note="x" * 500).effect for _ in range(6)] == ["allow"] * 5 + ["deny"]
    assert guard.before_tool("refund", {"note": "x" * 500, "amount": 1.0}, session="s1").effect == "deny"
    assert refund(guard, 2).effect == "allow"
    clock.now += 601
    assert refund(guard, note="x" * 500).effect == "allow"
