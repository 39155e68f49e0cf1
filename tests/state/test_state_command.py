"""`guardrails state`."""

import json

import pytest

from guardrails.cli import main

POLICY = """
    name: p
    state:
      spent: {type: sum, per: context.user, from: {tool: pay, value: args.amount}}
      memos: {type: set, from: {tool: note, value: args.items}}
    rules:
      - {id: big, tool: pay, when: args.amount > 100, effect: ask, reason: a large payment}
      - {id: budget, tool: pay, when: state.spent + args.amount > 300, effect: deny, reason: spent}
"""


@pytest.fixture
def guard(load):
    return load(POLICY)


@pytest.fixture
def state(capsys):
    def state(*arguments, code=0):
        assert main(["state", *map(str, arguments)]) == code
        output = capsys.readouterr()
        return json.loads(output.out) if "--json" in arguments else output.out + output.err

    return state


def pay(guard, amount, user="ann", **args):
    return guard.before_tool("pay", {"amount": amount, **args}, session="s", context={"user": user}, call_id="c1")


def last_logged(home):
    return json.loads((home / "decisions.jsonl").read_text().splitlines()[-1])


def test_show_lists_keys_and_values(guard, state):
    pay(guard, 12.5)
    guard.before_tool("note", {"items": list(range(7))}, session="s")
    assert state("show").splitlines() == [
        "TRACKER  TYPE  KEY  VALUE",
        "p/memos  set   s    [0, 1, 2, 3, 4] and 2 more",
        "p/spent  sum   ann  12.5",
    ]
    assert state("show", "p/spent", "--json") == [{"tracker": "p/spent", "key": "ann", "value": 12.5, "type": "sum"}]
    assert "there are values for `p/memos`, `p/spent`" in state("show", "spent")


@pytest.mark.parametrize("user", ["ann", "Zoë", 7, "7", ["a", 1], "\x1b[2J", " padded ", "x" * 300])
def test_a_key_is_reset_as_it_is_shown(guard, state, user):
    pay(guard, 5, user)
    header, row = state("show").splitlines()
    assert row.isprintable()
    pay(guard, 5, "bob")
    assert state("reset", "p/spent", row[header.index("KEY") : header.index("VALUE")].strip()).startswith("reset 1 key")
    assert [entry.key for entry in guard.state.entries()] == ["bob"]


def test_resetting_everything_must_be_asked_for_and_is_logged(load, state, shared_location, home):
    guard = load(POLICY, state=shared_location)
    pay(guard, 5, "ann")
    pay(guard, 5, "bob")
    reset = ("reset", "p/spent", "--state", shared_location)
    assert "either a KEY or --all" in state(*reset, code=2)
    assert state("reset", "p/spent", "eve", "--state", shared_location, code=1) == "`p/spent` has no key `eve`\n"
    assert state(*reset, "--all", "--json") == {"tracker": "p/spent", "reset": 2}
    assert "state_reset" in last_logged(home).values()
    assert load(POLICY.replace("context.user", "session"), state=shared_location).state.entries() == []


def test_a_store_that_is_not_there_is_not_made(state, tmp_path):
    assert "there is no state at" in state("show", "--state", tmp_path / "typo.db", code=2)
    assert not (tmp_path / "typo.db").exists()


def test_questions_show_the_exact_arguments_as_text(guard, state):
    asked = pay(guard, 200, memo="é\x1b[2J\u202e")
    shown = state("questions")
    assert shown.startswith(asked.id)
    assert r'{"amount": 200, "memo": "é\u001b[2J\u202e"}' in shown
    assert [(each["id"], each["args"]) for each in state("questions", "--json")] == [(asked.id, asked.args)]


def test_a_question_is_answered_once(guard, state, tmp_path, home):
    first, second, third = (pay(guard, 200).id for _ in range(3))
    policy = ("--policy", tmp_path / "policy.yaml")
    assert state("approve", first, *policy, "--by", "ann") == 'allow: pay {"amount": 200}\n'
    assert last_logged(home)["answer"]["by"] == "ann"
    assert "no such open question" in state("approve", first, *policy, code=1)
    assert state("approve", second, *policy, "--json", code=1)["reason"] == "spent"
    assert state("deny", third, *policy).startswith("deny: ")
    assert "no such open question" in state("deny", third, *policy, code=1)
    assert state("questions") == "no open questions\n"
