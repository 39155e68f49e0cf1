"""The four lists, stored callbacks and `add_user_context`."""

import sys
from dataclasses import dataclass

import pytest

from guardrails.adapters.native import AgentError, call, register_callback, stored_callbacks

ANN = {"id": "u1", "name": "Ann Lee", "first_name": "Ann", "last_name": "Lee", "email": "ann@example.com"}
NAMES = 'Name: "Ann Lee"\nFirst name: "Ann"\nLast name: "Lee"'


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    monkeypatch.setattr(sys.modules[register_callback.__module__], "_stored", stored_callbacks())


@pytest.fixture
def filled(make):
    def filled(context, **config):
        entry = {"id": "add_user_context", "config": config}
        agent = make("hi", instruction="{{USER_CONTEXT}}", on_call_step_start=[entry])
        agent.run("hi", context=context)
        return agent.model.requests[0].system

    return filled


def test_the_lists_run_in_order_and_their_logs_come_back(make):
    def note(text):
        return lambda agent, step: step.logs.append(f"{text} {getattr(step, 'kind', agent.name)}")

    async def last(agent, call_step):
        call_step.logs.append(call_step.answer)

    lists = {"on_call_step_start": [note("1"), note("2")], "on_call_step_end": [last]}
    run = make(call("note"), "done", on_step_start=[note("start")], on_step_end=[note("end")], **lists).run("hi")
    model = ["start model", "end model"]
    assert run.logs == ["1 agent", "2 agent", *model, "start tool", "end tool", *model, "done"]


def test_callbacks_change_the_query_the_steps_and_the_answer(make, paid):
    def start(agent, step):
        if step.kind == "tool":
            step.args["amount"] += 1
        else:
            step.request.system = "changed"

    def end(agent, step):
        if step.kind == "tool":
            step.result = "result"

    agent = make(
        call("refund", amount=1),
        "done",
        on_call_step_start=lambda agent, call_step: setattr(call_step, "query", "query"),
        on_call_step_end=lambda agent, call_step: setattr(call_step, "answer", "answer"),
        on_step_start=start,
        on_step_end=end,
    )
    assert agent.run("hi", session="s").text == "answer"
    assert [message.text for message in agent.history("s")] == ["query", "", "result", "answer"]
    assert (paid, agent.model.requests[0].system, agent.instruction) == ([2], "changed", "")


def test_a_stored_callback_is_listed_configured_and_replaced_between_runs(make):
    @register_callback
    def repeat(agent, call_step, times: int = 2):
        """Say it again."""
        call_step.answer *= times

    agent = make(*"abcd", on_call_step_end=["repeat"])
    answers = [agent.run("hi").text]
    agent.set_step_callbacks(on_call_step_end=[{"id": "repeat", "config": {"times": "3"}}])
    answers.append(agent.run("hi").text)
    with pytest.raises(AgentError):
        agent.set_step_callbacks(on_call_step_end=[], on_step_end=["absent"])
    answers.append(agent.run("hi").text)
    agent.on_call_step_end = []
    assert [*answers, agent.run("hi").text] == ["aa", "bbb", "ccc", "d"]
    assert stored_callbacks()["repeat"].description == "Say it again."
    assert "{{USER_CONTEXT}}" in stored_callbacks()["add_user_context"].description


def test_an_id_is_not_taken_over_by_accident():
    def mine(agent, call_step):
        pass

    with pytest.raises(AgentError, match="already a stored callback"):
        register_callback(mine, id="add_user_context")
    register_callback(mine, id="add_user_context", replace=True)
    assert stored_callbacks()["add_user_context"].function is mine


@pytest.mark.parametrize(
    ("name", "entry", "message"),
    [
        ("on_call_step_start", "add_user_contxt", "did you mean `add_user_context`"),
        ("on_step_end", "add_user_context", "belongs in `on_call_step_start`"),
        ("on_call_step_start", {"id": "add_user_context", "config": {"include_email": True}}, "no such setting"),
        ("on_call_step_start", {"id": "add_user_context", "config": {"include_user_id": "maybe"}}, "boolean"),
        ("on_call_step_start", {"id": "add_user_context", "config": [1]}, "must be a map"),
        ("on_call_step_start", {"id": "add_user_context", "include_user_id": True}, "a map of `id` and `config`"),
        ("on_step_start", lambda step: None, "a function of"),
        ("on_start", "add_user_context", "there is no list `on_start`"),
    ],
)
def test_a_wrong_entry_is_named_when_it_is_set(make, name, entry, message):
    with pytest.raises(AgentError, match=message):
        make().set_step_callbacks(**{name: [entry]})


@pytest.mark.parametrize(
    ("config", "more"),
    [
        ({}, ""),
        ({"include_user_id": "false"}, ""),
        ({"include_user_id": True}, '\nUser id: "u1"'),
        ({"include_user_email": True}, '\nEmail: "ann@example.com"'),
    ],
)
def test_id_and_email_are_given_only_when_asked_for(filled, config, more):
    assert filled({"user": ANN}, **config) == NAMES + more


@pytest.mark.parametrize("context", [None, {"user": None}, {"user": {}}, {"user": "u1"}])
def test_with_no_user_the_placeholder_is_removed(filled, context, home):
    assert filled(context, include_user_id=True) == ""
    assert not home.exists()


def test_the_user_may_be_an_object_of_the_application(filled):
    @dataclass
    class User:
        id: int
        name: str

    assert filled({"user": User(7, "Ann")}, include_user_id=True) == 'Name: "Ann"\nUser id: "7"'


def test_no_character_in_a_name_adds_a_line(filled):
    breaks = "".join(char for char in map(chr, range(0x3000)) if len(f"a{char}b".splitlines()) > 1)
    assert filled({"user": {"name": "x".join(breaks)}}).splitlines() == [f'Name: "{" ".join("x" * (len(breaks) - 1))}"']


@pytest.mark.parametrize("name", ["é" * 1_000_000, "Ann\ud800" * 100], ids=["long", "lone surrogates"])
def test_a_name_is_cut_short(filled, name):
    assert len(filled({"user": {"name": name}}).encode().decode()) == len('Name: ""') + 200


def test_one_users_name_does_not_stay_in_the_prompt_for_the_next(make):
    agent = make("a", "b", instruction="{{USER_CONTEXT}}", on_call_step_start=["add_user_context"])
    for name in ("Ann", "Bob"):
        agent.run("hi", context={"user": {"id": name, "name": name}})
    assert [request.system for request in agent.model.requests] == ['Name: "Ann"', 'Name: "Bob"']
