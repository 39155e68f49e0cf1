"""Trackers work on secrets without storing them."""

import random
import re
import sys
from types import SimpleNamespace

import pytest

from guardrails import Guard
from guardrails.cli import main
from guardrails.sensitive import Kind
from guardrails.state import StateError, StateManager, Tracker, open_store

SECRET = "Tr0ub4dor&3"
ONCE = """
    name: p
    state:
      used: {%s}
    rules:
      - {id: once, when: "%s", effect: deny}
"""


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.glob("state.db*")).decode("latin-1").lower()


def effects(guard, *calls):
    return [guard.before_tool("login", args, session="s").effect for args in calls]


def test_the_loops_pack_stores_no_arguments(home):
    guard = Guard.load("pack:loops")
    assert effects(guard, *[{"word": "opensesame"}] * 6, {"word": "other"}) == ["allow"] * 5 + ["deny", "allow"]
    assert "opensesame" not in on_disk(home)


@pytest.mark.parametrize(
    ("tracker", "rule", "name", "value"),
    [
        ("type: flag, per: args.password, from: {}", "state.used", "password", "opensesame"),
        ("type: flag, per: args.x, from: {}", "state.used", "x", "https://ann:opensesame@example.com"),
        ("type: flag, per: args.x, secret: true, from: {}", "state.used", "x", "opensesame"),
        ("type: set, from: {value: args.password}", "args.password in state.used", "password", "opensesame"),
        ("type: set, from: {value: '[args]'}", "args in state.used", "password", "opensesame"),
        ("type: set, secret: true, from: {value: args.x}", "args.x in state.used", "x", "opensesame"),
        ("type: text, secret: true, from: {value: args.x}", "state.used.mentions(args.x)", "x", "opensesame now"),
    ],
)
def test_equality_works_across_guards(load, home, tracker, rule, name, value):
    policy = ONCE % (tracker, rule)
    assert effects(load(policy), {name: value}) == ["allow"]
    assert effects(load(policy), {name: value}, {name: value + "2"}) == ["deny", "allow"]
    assert "opensesame" not in on_disk(home)


def test_a_text_mentions_its_secrets_without_holding_them(home):
    guard = Guard.load("pack:untrusted-content")
    guard.before_agent(f"Mail bob@example.com, my password is '{SECRET}' ok", session="s")
    said = guard.state.value("said", "s")
    assert all(map(said.mentions, [SECRET, f"'{SECRET}'", f"password is '{SECRET}' ok", "bob@example.com"]))
    assert not any(map(said.mentions, ["Tr0ub4dor&4", "3&Tr0ub4dor", "redacted"]))
    assert "tr0ub4dor" not in on_disk(home)


def test_the_untrusted_content_pack_stores_nothing_that_the_user_typed(home):
    guard = Guard.load("pack:untrusted-content")
    guard.before_agent("Pay DE89 3704 0044 0532 0130 00, mail ann@example.com, ring 555 0143, Elm Road", session="s")
    guard.after_tool("read_page", {}, "page", session="s")
    accounts = "DE89370400440532013000", "de89 37040044 0532013000", "DE893704004", "DE89370400440532013001"
    paid = [guard.before_tool("send_money", {"to": each}, session="s").effect for each in accounts[:2]]
    assert paid == ["allow", "allow"]
    said = guard.state.value("said", "s")
    assert list(map(said.mentions, ["5550143", "elmroad", *accounts[2:]])) == [True, True, False, False]
    assert not re.search(r"de89 |\b3704\b|ann@|\b0143\b|\belm\b", on_disk(home))


@pytest.mark.parametrize("seed", range(3))
def test_digests_make_no_difference_to_what_a_text_mentions(seed):
    chance, manager = random.Random(seed), StateManager(open_store("memory"))
    trackers = Tracker("p/plain", "text"), Tracker("p/secret", "text", secret_values=True)

    def text(length):
        return "".join(chance.choices(["a", "b", "ab", "1", "12", " ", " ", " ", "+", "-", ".", "@", "é"], k=length))

    for passage in (text(40) for _ in range(5)):
        manager.transact(lambda step, said=passage: [step.add(each, each.key("s"), said) for each in trackers])
    plain, secret = (manager.value(each, "s") for each in trackers)
    wanted = [text(chance.randint(1, 5)) for _ in range(2000)]
    assert list(filter(secret.mentions, wanted)) == list(filter(plain.mentions, wanted)) != []


@pytest.mark.parametrize("kind", ["set", "text"])
def test_what_is_stored_becomes_digests_when_a_tracker_becomes_secret(shared_location, kind):
    manager, words = StateManager(open_store(shared_location)), [f"word{number}" for number in range(1000)]
    plain, secret = Tracker("p/seen", kind), Tracker("p/seen", kind, secret_values=True)
    manager.verify([plain])
    for value in (words[:-1], words[-1]):  # enough for a backlog
        manager.transact(lambda transaction, value=value: transaction.add(plain, plain.key("s"), value))
    manager = StateManager(open_store(shared_location))
    manager.verify([secret])
    assert "word" not in str(manager.store.scan(""))
    seen = manager.value(secret, "s")
    has = seen.mentions if kind == "text" else seen.__contains__
    assert (list(map(has, ["word0", "word999", "word1000"])), len(list(seen))) == ([True, True, False], 1000)


def test_a_key_that_was_stored_in_the_clear_still_counts_and_is_shown_masked(load, home, capsys):
    manager, tracker = StateManager(open_store(home / "state.db")), Tracker("p/used", "flag", "args")
    manager.transact(lambda transaction: transaction.add(tracker, tracker.key({"password": SECRET})))
    assert effects(load(ONCE % ("type: flag, per: args, from: {}", "state.used")), {"password": SECRET}) == ["deny"]
    for options in ([], ["--json"]):
        assert main(["state", "show", *options]) == 0
        shown = capsys.readouterr().out
        assert "[REDACTED:secret]" in shown
        assert SECRET not in shown


def test_digests_differ_between_stores_and_are_reset_in_either_form(load, tmp_path):
    policy = ONCE % ("type: flag, per: args.password, from: {}", "state.used")
    guards = [load(policy, state=tmp_path / name) for name in "ab"]
    for guard in guards:
        effects(guard, {"password": SECRET})
    [first], [second] = (guard.state.entries() for guard in guards)
    assert first.key != second.key
    assert [guards[0].state.reset("used", first.key), guards[1].state.reset("used", SECRET)] == [1, 1]


def test_a_process_with_another_key_is_refused(load, monkeypatch):
    policy = ONCE % ("type: flag, per: args.password, from: {}", "state.used")
    monkeypatch.setenv("GUARDRAILS_STATE_KEY", "one")
    assert effects(load(policy), {"password": SECRET}) + effects(load(policy), {"password": SECRET}) == [
        "allow",
        "deny",
    ]
    monkeypatch.setenv("GUARDRAILS_STATE_KEY", "two")
    with pytest.raises(StateError, match="another `GUARDRAILS_STATE_KEY`"):
        load(policy)
    assert main(["state", "accept"]) == 0
    assert effects(load(policy), {"password": SECRET}) == ["allow"]


def test_an_answered_question_leaves_nothing_in_the_file(load, home):
    guard = load("rules: [{id: check, effect: ask}]")
    guard.resolve(guard.before_tool("login", {"word": "opensesame"}).id, approved=False, by="ann")
    guard.close()
    assert "opensesame" not in on_disk(home)


def test_the_loops_pack_stores_nothing_that_a_guess_can_be_tested_against(tmp_path):
    stored = []
    for name in "ab":
        guard = Guard.load("pack:loops", state=tmp_path / name)
        effects(guard, {"word": "opensesame"})
        guard.after_tool("login", {"word": "opensesame"}, "ok", session="s")
        entries = guard.state.entries()
        keys = {str(entry.key) for entry in entries} - {"s"}
        stored.append(keys | {item for entry in entries if entry.type == "set" for item in entry.value})
    assert stored[0]
    assert not stored[0] & stored[1]


BADGE = "B-123456"
OWN_KINDS = [Kind("badge", r"B-\d{6}")]


@pytest.fixture
def kinds_option(monkeypatch):
    monkeypatch.setitem(sys.modules, "badges", SimpleNamespace(KINDS=OWN_KINDS))
    return ["--kinds", "badges:KINDS"]


@pytest.mark.parametrize(
    ("tracker", "rule"),
    [
        ("type: flag, per: args.x, from: {}", "state.used"),
        ("type: set, from: {value: args.x}", "args.x in state.used"),
        ("type: text, from: {value: args.x}", "state.used.mentions(args.x)"),
        ("type: phrases, from: {value: args.x}", "state.used.foundIn(args)"),
    ],
)
def test_the_applications_own_kinds_are_not_stored(load, home, tracker, rule):
    guard = load(ONCE % (tracker, rule), kinds=OWN_KINDS)
    assert effects(guard, {"x": BADGE}, {"x": BADGE}, {"x": "B-654321"}) == ["allow", "deny", "allow"]
    assert BADGE.lower() not in on_disk(home)


def test_show_masks_the_applications_own_kinds(load, kinds_option, capsys):
    effects(load(ONCE % ("type: flag, per: args.x, from: {}", "state.used")), {"x": BADGE})
    assert main(["state", "show", *kinds_option]) == 0
    assert "[REDACTED:badge]" in capsys.readouterr().out


def test_an_answer_from_the_command_knows_the_applications_own_kinds(tmp_path, home, kinds_option):
    policy = tmp_path / "badges.yaml"
    policy.write_text(
        """rules: [{id: a, when: "size(sensitive(args, 'badge')) > 0", effect: ask, reason: "${args.x}"}]"""
    )
    guard = Guard.load(policy, kinds=OWN_KINDS)
    question = guard.before_tool("login", {"x": BADGE})
    assert main(["state", "approve", question.id, "--policy", str(policy), "--note", BADGE, *kinds_option]) == 0
    [finished] = guard.questions(status=None)
    assert finished.reason == finished.answers[0].note == "[REDACTED:badge]"
    assert BADGE not in (home / "decisions.jsonl").read_text()
