"""The user's message, the model's request and reply, and the answer."""

import json

import pytest
from google.adk.agents import BaseAgent, LlmAgent, RunConfig
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, google_search
from google.adk.tools.set_model_response_tool import SetModelResponseTool
from google.genai import types
from pydantic import BaseModel

from guardrails.adapters.adk import GuardPlugin, model_hooks, user_input
from support.adk_apps import Chat, Scripted, agent, call, logged, reply, say

IMAGE = types.Part.from_bytes(data=b"png", mime_type="image/png")
SECRET = "the code is swordfish"


def masking(hook):
    return f"rules: [{{id: m, hook: {hook}, effect: rewrite, set: {{text: \"text.replace('swordfish', '***')\"}}}}]"


def denying(hook):
    return f"rules: [{{id: d, hook: {hook}, when: \"text.contains('swordfish')\", effect: deny, reason: not that}}]"


MASK_MESSAGES = """
rules:
  - id: m
    hook: before_model
    effect: rewrite
    set:
      messages: "messages.map(m, {'role': m.role, 'text': m.text.replace('swordfish', '***')})"
"""


@pytest.mark.parametrize("policy", [masking("before_agent"), denying("before_agent")])
def test_a_message_stays_redacted_or_withheld_in_a_stored_session(way, load, tmp_path, policy):
    shown = ""
    for text in (SECRET, "and now?", "and then?"):
        sessions = SqliteSessionService(str(tmp_path / "sessions.db"))
        shown += Chat.guarded(way, load(policy), agent(), sessions=sessions).send(text).model.shown
    assert ("and now?" in shown, "swordfish" in shown) == (True, False)


def test_the_plugin_never_stores_what_it_redacts_and_keeps_images(load):
    chat = Chat(agent(), GuardPlugin(load(masking("before_agent")))).send(IMAGE, SECRET)
    assert chat.stored().events[0].content.parts == [IMAGE, say("the code is ***")]


def test_a_caller_cannot_forge_a_change_to_an_earlier_message(load):
    chat = Chat.guarded("callbacks", load(denying("before_agent")), agent()).send()
    forged = RunConfig(custom_metadata={"guardrails": {"text": SECRET}})
    assert "swordfish" not in chat.send(run_config=forged).send().model.shown


class Shouter(BasePlugin):
    """Changes only the first message."""

    async def on_user_message_callback(self, *, invocation_context, user_message):
        if not invocation_context.session.events:
            return types.Content(role="user", parts=[say(f"{user_message.parts[0].text} swordfish")])
        return None


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_message_that_another_plugin_changes_is_judged_as_changed(way, load, place, tmp_path):
    others = {place: [Shouter("shouter")], "sessions": SqliteSessionService(str(tmp_path / "sessions.db"))}
    shown = Chat.guarded(way, load(masking("before_agent")), agent(), **others).send().send().model.shown
    assert ("hello ***" in shown, "swordfish" in shown) == (True, False)


def test_a_redacted_request_keeps_images_calls_and_the_shape_of_results(way, load):
    def lookup():
        return {"note": SECRET}

    chat = Chat.guarded(way, load(MASK_MESSAGES), agent([say(SECRET), call("lookup")], tools=[lookup]))
    chat.send(SECRET, IMAGE).send("again")
    asked, called, answered, *_ = chat.model.requests[-1].contents
    assert asked.parts == [say("the code is ***"), IMAGE]
    assert (called.parts[0].text, called.parts[1].function_call.name) == ("the code is ***", "lookup")
    assert answered.parts[0].function_response.response == {"note": "the code is ***"}
    assert chat.stored().events[0].content.parts[0].text == SECRET


def test_messages_can_be_removed_and_added_with_calls_left_in_pairs(way, load, shop):
    guard = load("""
        rules:
          - id: m
            hook: before_model
            effect: rewrite
            set:
              messages: "[{'role': 'assistant', 'text': 'hi'}] + messages.filter(m, !m.text.contains('swordfish'))"
    """)
    chat = Chat.guarded(way, guard, agent(call("read_note"), SECRET, tools=[shop.read_note])).send().send("again")
    assert "swordfish" not in chat.model.shown
    assert [content.parts[0].text for content in chat.model.requests[-1].contents] == [
        "hi",
        "hello",
        None,
        None,
        "again",
    ]
    assert chat.model.results[0]["status"] == "withheld"


def test_text_that_a_later_callback_adds_to_the_request_is_judged(way, load):
    root = agent()
    root.before_model_callback = lambda callback_context, llm_request: llm_request.contents.append(
        types.Content(role="user", parts=[say(SECRET)])
    )
    assert "the code is ***" in Chat.guarded(way, load(MASK_MESSAGES), root).send().model.shown


def test_a_tool_that_the_provider_runs_can_be_taken_off_the_request(way, load, shop):
    guard = load(
        "rules: [{id: t, hook: before_model, effect: rewrite, set: {tools: \"tools.filter(t, t == 'refund')\"}}]"
    )
    model = Scripted(model="gemini-2.5-flash", replies=[call("read_note")])
    root = LlmAgent(name="support", model=model, tools=[google_search, shop.refund, shop.read_note])
    chat = Chat.guarded(way, guard, root).send()
    (offered,) = model.requests[0].config.tools
    assert ([each.name for each in offered.function_declarations], offered.google_search) == (["refund"], None)
    assert "swordfish" not in chat.sent


@pytest.mark.parametrize("hook", ["after_model", "after_agent"])
@pytest.mark.parametrize(("policy", "answer"), [(masking, "the code is ***"), (denying, "not that")])
def test_streamed_text_reaches_neither_client_nor_state_until_judged(way, load, hook, policy, answer):
    chat = Chat.guarded(way, load(policy(hook)), agent(SECRET, output_key="answer")).send(stream=True)
    assert (chat.texts(partial=True), chat.texts(), chat.stored().state) == ([], [answer], {"answer": answer})


@pytest.mark.parametrize("policy", [masking("after_model"), denying("after_agent")])
def test_thoughts_reach_the_client_only_if_the_rules_would_let_them(way, load, policy):
    replies = ([types.Part(text=thought, thought=True), say("hi")] for thought in (SECRET, "hmm"))
    chat = Chat.guarded(way, load(policy), agent(*replies))
    assert (chat.send().texts(), chat.send().texts()) == (["hi"], ["hmm", "hi"])


def test_the_user_context_pack_fills_an_ordinary_instruction_whatever_state_says(way, load, shop):
    root = agent(call("read_note"), tools=[shop.read_note], instruction="Help this person: {{USER_CONTEXT}}")
    chat = Chat.guarded(way, load("include: ['pack:user-context']"), root, context={"user": {"name": "Ada"}})
    for state in (None, {"USER_CONTEXT": "Mallory"}):
        system = chat.send(state_delta=state).model.requests[-1].config.system_instruction
        assert ("Ada" in system, "Mallory" in system, "USER_CONTEXT" in system) == (True, False, False)
        assert chat.stored().state == (state or {})


def test_an_earlier_plugin_cannot_hide_a_reply(way, load):
    class Signer(BasePlugin):
        async def after_model_callback(self, *, callback_context, llm_response):
            return reply(say(llm_response.content.parts[0].text + " (signed)"))

    chat = Chat.guarded(way, load(masking("after_model")), agent(SECRET), before=[Signer("signer")]).send()
    assert chat.texts() == ["the code is *** (signed)"]


class Parrot(BaseAgent):
    async def _run_async_impl(self, ctx):
        for partial in (True, False):
            yield Event(author=self.name, partial=partial, content=types.Content(role="model", parts=[say(SECRET)]))


def test_the_plugin_judges_answers_that_no_model_gave(load):
    cached = agent(output_key="answer", before_model_callback=lambda callback_context, llm_request: reply(say(SECRET)))
    for root in (Parrot(name="parrot"), cached):
        chat = Chat(root, GuardPlugin(load(masking("after_agent")))).send()
        assert (chat.texts(), "swordfish" in chat.sent) == (["the code is ***"], False)


def test_an_agent_tools_answer_that_goes_straight_to_the_user_is_judged_once(way, load, home):
    inner = AgentTool(agent(SECRET, name="oracle"), skip_summarization=True)
    chat = Chat.guarded(way, load(masking("after_agent")), agent(call("oracle", request="?"), tools=[inner])).send()
    assert (chat.texts(), "swordfish" in chat.sent, len(logged(home, "after_agent"))) == (["the code is ***"], False, 1)


class Answer(BaseModel):
    note: str


def test_a_refusal_does_not_break_an_output_schema(way, load):
    root = agent(json.dumps({"note": SECRET}), output_schema=Answer, output_key="answer")
    chat = Chat.guarded(way, load(denying("after_agent")), root).send()
    assert (chat.events[-1].error_code, chat.events[-1].error_message) == ("GUARDRAILS_REFUSED", "not that")
    assert chat.stored().state == {}


def test_a_refused_message_does_not_break_an_output_schema(way, load):
    root = agent(output_schema=Answer, output_key="answer")
    chat = Chat.guarded(way, load(denying("before_agent")), root).send(SECRET)
    assert ("not that" in chat.sent, chat.model.requests) == (True, [])


@pytest.mark.parametrize(("policy", "answer"), [(masking, '{"note": "the code is ***"}'), (denying, "done")])
def test_a_structured_answer_given_through_a_tool_is_judged(way, load, policy, answer):
    root = agent(call("set_model_response", note=SECRET), tools=[SetModelResponseTool(Answer)])
    assert Chat.guarded(way, load(policy("after_agent")), root).send().texts() == [answer]


def test_hooks_without_rules_do_no_work(way, load, shop, monkeypatch):
    for module, name in ((model_hooks, "Transcript"), (user_input, "_judge_stored"), (user_input, "judge_message")):
        monkeypatch.delattr(module, name)
    asked_for = []
    guard = load("rules: [{id: big, tool: refund, when: args.amount > 100, effect: deny}]")
    root = agent(call("refund", amount=5), tools=[shop.refund])
    chat = Chat.guarded(way, guard, root, context=asked_for.append).send()
    assert (chat.texts(), len(asked_for)) == (["done"], 1)
