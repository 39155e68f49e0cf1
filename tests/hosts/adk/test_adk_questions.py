"""`ask`, through ADK's tool confirmation."""

import subprocess
import sys
from pathlib import Path

import pytest
from fastapi.openapi.models import APIKey
from google.adk.apps import ResumabilityConfig
from google.adk.auth import AuthConfig, AuthCredential
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import FunctionTool, ToolContext

from guardrails.adapters.adk import GuardPlugin, callbacks
from support.adk_apps import Chat, agent, call, logged, response

ASK = """
name: p
state: {paid: {type: sum, from: {tool: refund, value: args.amount}}}
rules:
  - {id: big, tool: refund, when: args.amount > 100, effect: ask, reason: a large refund}
  - {id: budget, tool: refund, when: state.paid + args.amount > 800, effect: deny, reason: over budget}
"""


def hint(question):
    return question.args["toolConfirmation"]["hint"]


def asked(way, guard, tool, *calls, **options):
    return Chat.guarded(way, guard, agent(list(calls) or call("refund", amount=500), tools=[tool]), **options).send()


@pytest.mark.parametrize("resumable", [False, True])
@pytest.mark.parametrize(("confirmed", "paid"), [(True, [500]), (False, [])])
def test_the_model_waits_and_the_answer_is_enforced(way, load, shop, home, confirmed, paid, resumable):
    chat = asked(way, load(ASK), shop.refund, resumability_config=ResumabilityConfig(is_resumable=resumable))
    assert (list(map(hint, chat.questions)), shop.paid, len(chat.model.requests)) == (["a large refund"], [], 1)
    assert (chat.answer(confirmed).texts(), shop.paid) == (["done"], paid)
    assert [line["effect"] for line in logged(home)] == ["ask", "allow" if confirmed else "deny"]


def test_a_no_stands_when_the_rule_has_gone(way, load, write, shop):
    guard = load(ASK)
    chat = asked(way, guard, shop.refund)
    write("name: renamed\nrules: [{id: other, tool: refund, when: 'false', effect: deny}]")
    assert guard.reload()
    assert (chat.answer(False).results[0]["status"], shop.paid) == ("refused", [])


@pytest.mark.parametrize(("first", "paid"), [(True, [200]), (False, [])])
def test_answering_again_does_nothing(way, load, shop, first, paid):
    chat = asked(way, load(ASK), shop.refund, call("refund", amount=200))
    (question,) = chat.questions
    chat.answer(first).answer(True, question)
    assert shop.paid == paid


def test_each_of_several_questions_has_its_own_answer(way, load, shop):
    chat = asked(way, load(ASK), shop.refund, *(call("refund", amount=amount) for amount in (200, 5, 300)))
    first, second = chat.questions
    chat.send(response(second, {"confirmed": True}), response(first, {"confirmed": False}))
    assert shop.paid == [5, 300]


def test_a_client_cannot_point_its_answer_at_another_question(way, load, shop):
    chat = asked(way, load(ASK), shop.refund, call("refund", amount=200), call("refund", amount=300))
    first, second = chat.questions
    chat.answer(True, first, payload=second.args["toolConfirmation"]["payload"])
    assert shop.paid == [200]


def test_an_expired_question_is_denied(way, load, shop):
    now = [1e9]
    chat = asked(way, load(ASK, clock=lambda: now[0], question_ttl="1h"), shop.refund)
    now[0] += 7200
    assert ("expired" in chat.answer(True).results[0]["reason"], shop.paid) == (True, [])


def test_the_question_shows_rewritten_arguments_and_the_tool_gets_them(way, load, shop):
    guard = load(ASK + "  - {id: cap, tool: refund, effect: rewrite, set: {args.amount: '300'}}")
    chat = asked(way, guard, shop.refund)
    assert chat.questions[0].args["toolConfirmation"]["payload"]["guardrails"]["args"] == {"amount": 300}
    assert ("guard_notice" in chat.answer(True).results[0], shop.paid) == (True, [300])


def test_a_rule_that_newly_matches_asks_anew(way, load, write, shop):
    guard = load(ASK)
    chat = asked(way, guard, shop.refund)
    write(ASK + "  - {id: audit, tool: refund, effect: ask, reason: an audit is on}")
    guard.reload()
    assert ("an audit is on" in hint(*chat.answer(True).questions), shop.paid) == (True, [])
    assert (chat.answer(True).texts(), shop.paid, chat.model.results) == (["done"], [500], [{"paid": 500}])


@pytest.mark.parametrize(("answers", "paid"), [((True, True), [500]), ((True, False), []), ((False,), [])])
def test_the_tools_own_confirmation_is_a_separate_question(way, load, shop, answers, paid):
    chat = asked(way, load(ASK), FunctionTool(shop.refund, require_confirmation=True))
    for number, confirmed in enumerate(answers):
        assert ((hint(*chat.questions) == "a large refund") == bool(number), shop.paid) == (True, [])
        chat.answer(confirmed)
    assert (chat.questions, chat.texts(), shop.paid) == ([], ["done"], paid)


def test_a_call_that_the_tool_asks_about_is_counted_once_and_only_if_it_runs(way, load, shop):
    guard = load(ASK.replace("> 800", "> 100"))
    chat = Chat.guarded(
        way, guard, agent(tools=[FunctionTool(shop.refund, require_confirmation=lambda amount: amount > 1)])
    )
    for amount, confirmed in ((90, False), (60, True), (40, True)):
        chat.model.replies.append(call("refund", amount=amount))
        chat.send().answer(confirmed)
    assert shop.paid == [60, 40]


def test_nobody_is_asked_about_a_call_that_is_denied(way, load, shop):
    chat = asked(way, load(ASK), FunctionTool(shop.refund, require_confirmation=True), call("refund", amount=900))
    assert (chat.questions, chat.results[0]["status"]) == ([], "refused")


def test_a_tool_that_asks_in_its_body_gets_its_own_answer(way, load):
    got = []

    def refund(amount: int, tool_context: ToolContext):
        if tool_context.tool_confirmation is None:
            tool_context.request_confirmation(hint="which account?")
            return {"status": "waiting"}
        got.append(tool_context.tool_confirmation.payload)
        return {"paid": amount}

    chat = asked(way, load(ASK), refund).answer(True, payload="for the guard")
    assert (hint(*chat.questions), got) == ("which account?", [])
    assert (chat.answer(True, payload="savings").texts(), got) == (["done"], ["savings"])


@pytest.mark.parametrize(("theirs", "paid"), [(True, [500]), (False, [])])
def test_another_callbacks_question_keeps_its_own_answer(way, load, shop, theirs, paid):
    def double_check(tool, args, tool_context):
        if tool_context.tool_confirmation is None:
            tool_context.request_confirmation(hint="sure?")
            tool_context.actions.skip_summarization = True
            return {"status": "waiting"}
        return None if tool_context.tool_confirmation.confirmed else {"status": "cancelled"}

    root = agent(call("refund", amount=500), tools=[shop.refund], before_tool_callback=double_check)
    chat = Chat.guarded(way, load(ASK), root).send()
    assert [hint(*chat.questions), hint(*chat.answer(theirs).questions)] == ["sure?", "a large refund"]
    assert (chat.answer(True).texts(), shop.paid) == (["done"], paid)


def test_a_tool_that_waits_for_credentials_is_counted_once(way, load, shop):
    config = AuthConfig(auth_scheme=APIKey(name="key", **{"in": "header"}), credential_key="shop")

    def refund(amount: int, tool_context: ToolContext):
        if tool_context.get_auth_response(config) is None:
            tool_context.request_credential(config)
            return {"status": "waiting"}
        return shop.refund(amount)

    chat = asked(way, load(ASK.replace("> 800", "> 100")), refund, call("refund", amount=60))
    config.exchanged_auth_credential = AuthCredential(auth_type="apiKey", api_key="k")
    chat.send(response(chat.calls[-1], config.model_dump(mode="json")))
    assert shop.paid == [60]


def test_two_guards_each_get_an_answer(load, shop):
    second = load("name: other\nrules: [{id: all, effect: ask, reason: the second}]")
    chat = Chat(agent(call("refund", amount=200), tools=[shop.refund], **callbacks(second)), GuardPlugin(load(ASK)))
    assert [hint(*chat.send().questions), hint(*chat.answer(True).questions)] == ["a large refund", "the second"]
    assert (chat.answer(True).texts(), shop.paid) == (["done"], [200])


ANSWERING = """
import sys
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from guardrails import Guard
from support.adk_apps import Chat, Shop, agent

shop = Shop()
guard, sessions = Guard.load(sys.argv[1]), SqliteSessionService(sys.argv[2])
chat = Chat.guarded("plugin", guard, agent(tools=[shop.refund]), sessions=sessions)
chat.events = chat.stored().events
chat.answer(True)
print(shop.paid)
"""


def test_an_answer_works_in_a_new_process(load, write, shop, tmp_path):
    sessions = str(tmp_path / "sessions.db")
    asked("plugin", load(ASK), shop.refund, sessions=SqliteSessionService(sessions))
    command = [sys.executable, "-c", ANSWERING, write(ASK), sessions]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.stdout == "[500]\n", done.stderr


def test_an_approval_still_runs_the_call_after_the_user_has_written_again(way, load, shop):
    guard = load(ASK)
    chat = asked(way, guard, shop.refund)
    (question,) = chat.questions
    chat.send("any news?")
    guard.answer(guard.questions()[0].id, approved=True, by="ann")
    chat.answer(True, question)
    assert (shop.paid, guard.questions(status="approved")) == ([500], [])


def test_the_client_can_say_who_answered_and_leave_a_note(way, load, shop, home):
    chat = asked(way, load(ASK), shop.refund)
    chat.send(response(chat.questions[0], {"confirmed": False, "payload": {"by": "ann", "note": "offer a voucher"}}))
    assert "offer a voucher" in chat.model.shown
    assert logged(home)[-1]["answer"]["by"] == "ann"
