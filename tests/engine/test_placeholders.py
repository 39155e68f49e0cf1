import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from guardrails import AuditLog, Guard, PolicyError, StateError
from guardrails.authoring.diff.compare import compare
from guardrails.authoring.replay.summary import replay
from guardrails.authoring.sandbox import Application, load_index
from guardrails.cli import main
from guardrails.engine.placeholders import table
from guardrails.engine.placeholders.text import replace_values
from guardrails.policy.loader import load_policies
from guardrails.sensitive import Kind

ANN, BOB = "ann@example.com", "bob@example.org"
POLICY = "placeholders: {kinds: [email, phone, ip], reveal: {send: [to]}}\n"
S = {"session": "s"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("GUARDRAILS_STATE_KEY", raising=False)

    def load(policy=POLICY, **options):
        (tmp_path / "policy.yaml").write_text(policy)
        return Guard.load(tmp_path / "policy.yaml", **{"audit": None, "state": tmp_path / "state.db", **options})

    return load


def sent(guard, to="<email_1>"):
    decision = guard.before_tool("send", {"to": to}, **S)
    return decision.args["to"] if decision.response is None else None


def test_another_process_reads_the_table_and_the_store_holds_no_value(load, tmp_path):
    guard = load()
    assert guard.before_agent(f"I am {ANN}", **S).text == "I am <email_1>"
    guard.close()
    code = (
        "from guardrails import Guard; guard = Guard.load('policy.yaml', state='state.db', audit=None);"
        "print(guard.before_tool('send', {'to': ['<email_1>']}, session='s').args)"
    )
    assert ANN in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    key, stored = tmp_path / "state.db.key", (tmp_path / "state.db").read_bytes()
    assert not any(each in stored for each in (ANN.encode(), key.read_bytes(), key.read_bytes().hex().encode()))
    assert key.stat().st_mode & 0o077 == 0
    key.unlink()
    assert "cannot be decrypted" in load().before_tool("send", {"to": "<email_1>"}, **S).reason


def test_a_shared_store_needs_a_key(load):
    pytest.importorskip("redis")
    from guardrails.state import open_store
    from guardrails.state.encryption import outside_key

    with pytest.raises(StateError, match="GUARDRAILS_STATE_KEY"):
        outside_key(open_store("redis://127.0.0.1:1"))  # it does not connect


def test_use_renews_the_table_and_an_expired_number_is_not_given_again(load):
    now = [1_800_000_000.0]
    guard = load(POLICY.replace("{kinds", "{ttl: 1h, kinds"), clock=lambda: now[0])
    guard.before_agent(ANN, **S)
    for wait, expected in (3000, ANN), (3000, ANN), (3700, None):
        now[0] += wait
        assert sent(guard) == expected
    assert guard.before_agent(BOB, **S).text == "<email_2>"
    assert sent(guard) is None


def test_past_the_limit_values_are_masked_for_good(load, monkeypatch):
    monkeypatch.setattr(table, "MAX_VALUES", 1)
    decision = load().after_tool("find", {}, [ANN, BOB, ANN], **S)
    assert decision.result == ["<email_1>", "[REDACTED:email]", "<email_1>"]
    assert "limit" in decision.reason


@pytest.mark.parametrize(
    ("answer", "expected"), [("own", f"{ANN} <email_2>"), ("all", f"{ANN} {BOB}"), ("none", "<email_1> <email_2>")]
)
def test_answers(load, answer, expected):
    guard = load(f"placeholders: {{kinds: email, answer: {answer}}}")
    guard.before_agent(ANN, **S)
    guard.after_tool("find", {}, BOB, **S)
    assert guard.after_agent("<email_1> <email_2> <email_3>", **S).text == f"{expected} <email_3>"


def test_own_values_belong_to_one_user_who_can_be_erased(load, tmp_path):
    guard, ann, bob = load(), {"user": {"id": "ann"}}, {"user": {"id": "bob"}}
    guard.before_agent(ANN, context=ann, **S)
    guard.before_agent(BOB, context=bob, session="other")
    assert guard.after_agent("<email_1>", context={"user": "eve"}, **S).text == "<email_1>"
    assert main(["erase", "--user", "ann", "--state", str(tmp_path / "state.db")]) == 0
    assert sent(guard) is None
    assert guard.after_agent("<email_1>", context=bob, session="other").text == BOB


def test_a_value_found_by_its_label_is_known_without_it_and_is_not_logged(load, tmp_path):
    log, number = tmp_path / "log.jsonl", "2025550143"
    rules = "rules: [{id: sure, tool: send, effect: ask, reason: 'to ${args.to}'}]"
    guard = load(POLICY + rules, audit=AuditLog(log, content=True))
    assert guard.after_tool("find", {}, {"phone": number, "at": "8.8.4.4"}, **S).result["phone"] == "<phone_1>"
    assert guard.after_tool("find", {}, [f"is {number}.", int(number), f"9{number}"], **S).result[:2] == [
        "is <phone_1>.",
        "<phone_1>",
    ]
    for approved in True, False:
        ask = guard.before_tool("send", {"to": "<phone_1>"}, **S)
        assert (ask.reason, guard.questions()[0].args) == (f"to {number}", {"to": number})
        final = guard.resolve(ask.id, approved, note=f"about {number}")
        assert final.args == {"to": number}
        assert number not in repr((ask.response, final.response, final.answer))
    assert number not in log.read_text().replace(f"9{number}", "")
    assert "8.8.4.4" not in log.read_text()


def test_errors_objects_and_own_kinds(load):
    @dataclass
    class Person:
        badge: str

    guard = load("placeholders: {kinds: [badge, email]}", kinds=[Kind("badge", r"B-\d{6}")])
    assert "B-123456" not in repr(guard.after_tool("find", {}, Person("B-123456"), **S).result)
    error = guard.on_tool_error("find", {}, ValueError(f"{ANN} lacks B-123456, see <email_1>"), **S)
    assert error.response == {"status": "error", "reason": "<email_1> lacks <badge_1>, see [email_1]"}
    assert guard.after_tool("find", {}, b"<email_1>", **S).result == b"[email_1]"
    assert guard.on_tool_error("find", {}, ValueError("down"), **S).response is None


def test_rules_at_the_model_hooks_see_values_and_the_model_does_not(load):
    rules = """rules:
      - {id: calls, hook: after_model, effect: deny, when: "tool_calls.exists(c, c.args.to.endsWith('.com'))"}
      - {id: texts, hook: after_model, effect: rewrite, when: "text.contains('@')", set: {text: "text + '!'"}}
      - {id: seen, hook: before_model, effect: deny, when: "!messages[0].text.contains('@')"}
    """
    guard = load(POLICY + rules)
    guard.before_agent(ANN, **S)
    assert guard.after_model("", [{"name": "send", "args": {"to": "<email_1>"}}], **S).effect == "deny"
    assert guard.after_model("hi <email_1>", **S).text == "hi <email_1>!"
    decision = guard.before_model([{"role": "user", "text": "<email_1>"}], **S)
    assert (decision.effect, decision.messages[0]["text"]) == ("allow", "<email_1>")


def test_a_value_with_no_session_is_refused(load):
    guard = load()
    assert guard.before_agent("hello").effect == "allow"
    assert "no `session`" in guard.before_agent(ANN).reason


def test_threads_never_share_a_number(load):
    guard, addresses = load(), [f"user{number}@example.com" for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda each: guard.after_tool("find", {}, each, **S).result, addresses))
    assert sent(guard, names) == addresses


def test_the_key_takes_its_kinds_from_the_pii_pack_unless_it_is_in_shadow(load):
    assert load("include: [pack:pii]\n" + POLICY).after_tool("find", {}, ANN, **S).result == "<email_1>"
    assert load("mode: shadow\n" + POLICY).after_tool("find", {}, ANN, **S).result == ANN


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("{kinds: [emial]}", "did you mean `email`"),
        ("{kinds: email, answer: mine}", "`own`, `all` or `none`"),
        ("{kinds: email, ttl: soon}", "soon"),
        ("{kinds: '${vars.x}'}", "no var `x`"),
        ("{kinds: email, reveal: {sned: to}}", "no tool `sned`"),
        ("{kinds: email, reveal: {send: too}}", "no argument `too`"),
        ("{kinds: email, reveal: {send: to.address}}", "is a path"),
    ],
)
def test_mistakes(load, key, message):
    with pytest.raises(PolicyError, match=message):
        load(f"placeholders: {key}", tools=[{"name": "send", "parameters": {"properties": {"to": {}}}}])


def test_policy_tests(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "policy_test.yaml").write_text(f"""tests:
      - name: round trip
        steps:
          - {{hook: before_agent, text: {ANN}, expect: {{effect: rewrite, text: <email_1>, rules: [placeholders]}}}}
          - {{tool: send, args: {{to: <email_1>}}, expect: {{effect: allow, args: {{to: {ANN}}}}}}}
    """)
    command = [sys.executable, "-m", "guardrails.cli", "test", "policy_test.yaml"]
    assert "1 passed" in subprocess.check_output(command, cwd=tmp_path, text=True)


def test_replay_finds_no_change_and_does_not_judge_a_placeholder_as_its_value(load, tmp_path):
    rules = "rules: [{id: org, tool: send, effect: deny, when: \"!args.to.endsWith('.com')\"}]"
    guard = load(POLICY + rules, audit=(log := tmp_path / "log.jsonl"))
    guard.before_agent(ANN, **S)
    guard.on_tool_error("find", {}, BOB, **S)
    assert [sent(guard), sent(guard, "<email_9>")] == [ANN, None]
    result = replay([log], load_index([str(tmp_path / "policy.yaml")], Application()))
    assert (result.decisions, result.changed, result.unknown) == (4, 0, 1)
    assert json.loads(log.read_text().splitlines()[-2])["args"] == {"to": "[REDACTED:email]"}


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ("placeholders: {kinds: [phone, email], reveal: {send: to}, ttl: 7d}", "same"),
        ("placeholders: {kinds: [email, phone], reveal: {send: [to, body]}}", "unknown"),
        ("placeholders: {kinds: [email, phone, ip], answer: none}", "stricter"),
        ("rules: []", "unknown"),
    ],
)
def test_diff(tmp_path, new, verdict):
    for name, text in ("old", "placeholders: {kinds: [email, phone], reveal: {send: [to]}}"), ("new", new):
        (tmp_path / f"{name}.yaml").write_text(text)
    assert compare(*(load_policies([tmp_path / f"{name}.yaml"]) for name in ("old", "new"))).verdict == verdict


@pytest.mark.parametrize("value", ["!@#$%", "a " * 100 + "b"])
def test_a_long_or_wordless_value_is_replaced_wherever_it_recurs(value):
    assert replace_values(f"a ({value}), {value}", [value, "a b"], lambda _: "X") == "a (X), X"
