"""Answering and resuming as two steps, and who may answer."""

import json

import pytest

from guardrails import AnswerError, AuditError, AuditLog, Guard, PolicyError
from guardrails.audit.reading import records
from guardrails.cli import main
from guardrails.host import Caller, GuardBinding, ToolCall, run_sync

POLICY = """
    name: p
    state:
      spent: {type: sum, per: context.user.id, from: {tool: refund, value: args.amount}}
    rules:
      - {id: budget, tool: refund, when: state.spent + args.amount > 10000, effect: deny}
      - {id: big, tool: refund, when: args.amount > 100, effect: ask}
      - id: huge
        tool: refund
        when: args.amount > 5000
        effect: ask
        approvers: {when: approver.role == "manager" && approver.tenant == context.tenant, count: 2}
      - {id: abroad, tool: refund, when: has(args.abroad), effect: ask, approvers: {when: approver.role == "legal"}}
      - {id: own, tool: close, effect: ask, approvers: {self: true}}
"""
CONTEXT = {"user": {"id": "eve", "email": "eve@example.com"}, "tenant": "t1"}
ANN, BOB, EVE = ({"id": name, "role": "manager", "tenant": "t1"} for name in ("ann", "bob", "eve"))
LEE = {"id": "lee", "role": "legal", "tenant": "t1"}


@pytest.fixture
def guard(load):
    return load(POLICY)


def ask(guard, amount=6000, **args):
    return guard.before_tool("refund", {"amount": amount, **args}, session="s", context=CONTEXT).id


def test_answering_spends_nothing_and_resuming_spends_once(guard):
    asked = ask(guard)
    assert guard.answer(asked, approved=True, by=ANN).status == "open"
    before = len(list(records()))
    assert (guard.resume(asked).effect, guard.resume(asked).id, len(list(records()))) == ("ask", asked, before)
    assert guard.answer(asked, approved=True, by=BOB).status == "approved"
    assert guard.state.value("spent", "eve") == 0
    assert [guard.resume(asked).effect for _ in range(2)] == ["allow", "deny"]
    assert guard.state.value("spent", "eve") == 6000
    assert [each["answer"]["by"] for each in records() if each["kind"] == "answer"] == ["ann", "bob"]


@pytest.mark.parametrize(
    ("by", "why"),
    [
        (EVE, "requester"),
        (EVE | {"id": " EVE"}, "requester"),
        (EVE | {"id": "eve@example.com"}, "requester"),
        (ANN | {"tenant": "t2"}, "does not let"),
        ("ann", "could not be evaluated"),
        (None, "named person"),
        ({"role": "manager"}, "with an `id`"),
        (ANN | {"bio": "x" * 20_000}, "larger than"),
    ],
)
@pytest.mark.parametrize("approved", [True, False])
def test_someone_who_may_not_answer_changes_nothing_and_is_logged(guard, by, why, approved):
    asked = ask(guard)
    with pytest.raises(AnswerError, match=why):
        guard.answer(asked, approved=approved, by=by)
    assert list(records())[-1]["kind"] == "answer_refused"
    assert guard.resolve(asked, approved=approved, by=by).cause == "invalid_answer"
    assert [(each.id, each.answers) for each in guard.questions()] == [(asked, [])]


def test_the_approvers_of_every_matching_rule_must_be_met(guard):
    asked = ask(guard, abroad=True)
    assert [guard.answer(asked, approved=True, by=by).status for by in (ANN, BOB, LEE)] == ["open", "open", "approved"]


def test_one_rejection_closes_the_question_even_from_someone_who_approved(guard):
    asked = ask(guard)
    guard.answer(asked, approved=True, by=ANN)
    assert guard.answer(asked, approved=False, by=ANN, note="offer a voucher").status == "rejected"
    with pytest.raises(AnswerError, match="already rejected"):
        guard.answer(asked, approved=True, by=BOB)
    assert "offer a voucher" in guard.resume(asked).response["reason"]


def test_the_requester_may_answer_with_self(guard):
    asked = guard.before_tool("close", context=CONTEXT)
    assert guard.resolve(asked, approved=True, by="eve").effect == "allow"


def test_a_policy_that_was_tightened_after_the_answer_needs_more(guard, load):
    asked = ask(guard, 200)
    guard.answer(asked, approved=True, by="ann")
    stricter = load(POLICY.replace("> 100, effect: ask", "> 100, effect: ask, approvers: {count: 2}"))
    assert stricter.resume(asked).effect == "ask"
    assert stricter.resolve(asked, approved=True, by="bob").effect == "allow"


def test_answering_under_a_looser_copy_of_the_policy_does_not_get_past_the_real_one(guard, load):
    asked, looser = ask(guard), load(POLICY.replace('approver.role == "manager"', "true"))
    for name in ("cat", "dan"):
        looser.answer(asked, approved=True, by={"id": name, "tenant": "t1"})
    assert guard.resume(asked).effect == "ask"


def test_questions_are_listed_by_approver_and_status(load):
    now = [1_800_000_000]
    guard = load(POLICY, clock=lambda: now[0])

    def listed(**filters):
        return {each.id for each in guard.questions(**filters)}

    small, huge, abroad, rejected, used = (
        ask(guard, 200),
        ask(guard),
        ask(guard, 1, abroad=1),
        ask(guard),
        ask(guard, 200),
    )
    guard.answer(rejected, approved=False, by=BOB)
    guard.resolve(used, approved=True, by="ann")
    assert (listed(approver=ANN), listed(approver=LEE), listed(approver=EVE)) == (
        {small, huge},
        {small, abroad},
        {small},
    )
    guard.answer(huge, approved=True, by=ANN)
    assert (listed(approver=ANN), listed(approver=BOB)) == ({small}, {small, huge})
    assert (listed(status="rejected"), listed(status="used"), len(listed(status=None))) == ({rejected}, {used}, 5)
    now[0] += 25 * 3600
    assert (listed(), listed(status="expired")) == (set(), {small, huge, abroad})
    with pytest.raises(AnswerError, match="expired"):
        guard.answer(small, approved=True, by="ann")


def test_only_a_pending_question_holds_the_arguments(guard):
    def stored():
        return repr(guard._manager.store.scan(""))

    for approved in (True, False):
        call = ToolCall(
            GuardBinding(guard, is_async=False), Caller("s", CONTEXT), "refund", {"amount": 200, "pin": "hunter2"}, "c"
        )
        asked = run_sync(call.before())
        run_sync(call.save("key", args=call.args))
        assert "hunter2" in stored()
        run_sync(call.resume(asked.id, approved))
        assert "hunter2" not in stored()


def test_an_answer_that_cannot_be_logged_does_not_stand(load):
    def log(record):
        assert record["kind"] != "answer"

    guard = load(POLICY, audit=log)
    asked = ask(guard, 200)
    with pytest.raises(AuditError):
        guard.answer(asked, approved=True, by="ann")
    assert guard.resume(asked).effect == "ask"


def test_an_auditor_with_the_key_finds_a_masked_approver(load, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("GUARDRAILS_AUDIT_KEY", "a key that only auditors have")
    guard = load(POLICY, audit=AuditLog(log := tmp_path / "log.jsonl"))
    asked = ask(guard)
    for name in ("ann", "bob"):
        final = guard.resolve(asked, approved=True, by=ANN | {"id": f"{name}@example.com"})
    assert "ann@" not in log.read_text()
    assert main(["audit", str(log), "--user", "ann@example.com", "--json"]) == 0
    assert final.id in [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("effect: ask, approvers: {when: aprover.role == 'a'}", "approver"),
        ("effect: ask, approvers: {when: '1 + 1'}", "expected bool"),
        ("effect: ask, approvers: {count: 0}", "count|1"),
        ("effect: ask, approvers: {role: manager}", "role"),
        ("effect: ask, when: approver.role == 'a'", "approver"),
        ("effect: deny, approvers: {count: 2}", "needs `effect: ask`"),
    ],
)
def test_approvers_are_checked_at_load(load, rule, message):
    with pytest.raises(PolicyError, match=message):
        load(f"rules: [{{id: r, {rule}}}]")


def test_the_command_only_records_the_answer_for_a_paused_run_and_needs_no_functions(write, capsys):
    path = write(
        "rules: [{id: r, when: risky(args.amount), effect: ask, approvers: {when: approver.role == 'manager'}}]"
    )
    guard = Guard.load(path, functions={"risky": bool})
    call = ToolCall(GuardBinding(guard, is_async=False), Caller("s", CONTEXT), "refund", {"amount": 5}, "c")
    asked = run_sync(call.before()).id
    approve = ["state", "approve", asked, "--policy", str(path), "--by", "ann", "--note", "fine"]
    assert [main(approve), main([*approve, "--set", "role=manager"])] == [1, 0]
    assert "the answer is recorded" in capsys.readouterr().out
    assert run_sync(call.resume(asked)).answer[1:] == (True, "ann", "fine")


def test_a_policy_test_scripts_several_approvers(write):
    write(POLICY)
    tests = """
        context: {user: {id: eve}, tenant: t1}
        tests:
          - steps:
              - {tool: refund, args: {amount: 6000}, expect: ask}
              - {approve: true, by: {id: eve, role: manager, tenant: t1}, expect: {effect: deny, reason: requester}}
              - {approve: true, by: {id: ann, role: manager, tenant: t1}, expect: ask}
              - {approve: true, by: {id: bob, role: manager, tenant: t1}, expect: allow}
    """
    assert main(["test", str(write(tests, "policy_test.yaml"))]) == 0


def test_replay_follows_recorded_answers_and_calls_that_did_not_run(guard, tmp_path, capsys):
    asked = ask(guard)
    guard.resolve(asked, approved=True, by=EVE)
    for by in (ANN, BOB):
        guard.answer(asked, approved=True, by=by)
    guard.resume(asked)
    for _ in range(3):
        call = ToolCall(GuardBinding(guard, is_async=False), Caller("s", CONTEXT), "refund", {"amount": 3000}, "c")
        assert run_sync(call.resume(run_sync(call.before()).id, True)).effect == "allow"
        run_sync(call.withdraw("it was cancelled"))
    assert guard.before_tool("refund", {"amount": 4001}, context=CONTEXT).effect == "deny"
    assert main(["replay", "--policy", str(tmp_path / "policy.yaml")]) == 0
    assert "0 would change, 0 unknown" in capsys.readouterr().out
