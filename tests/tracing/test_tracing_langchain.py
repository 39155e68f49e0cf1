"""What only LangChain has: chains, nodes, retrievers, interrupts, and handlers that see a result before the guard."""

from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict
from uuid import uuid4

import pytest
from langchain_core.agents import AgentAction
from langchain_core.callbacks import CallbackManager
from langchain_core.documents import Document
from langchain_core.language_models import FakeListLLM
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from guardrails import AuditLog, GuardrailsError
from guardrails.adapters.langchain import GuardMiddleware, guard_tools
from guardrails.adapters.recording import FlightRecorder
from guardrails.adapters.recording.langchain import FlightHandler
from support.langchain_agents import Till, agent, call, model

HELLO = {"messages": [("user", "hello")]}
WITHHOLD = "rules: [{id: private, hook: after_tool, tool: search, effect: deny}]"


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        if not query:
            raise ValueError("no query")
        return [Document("swordfish, says kim@example.com", metadata={"page": 3})]


@tool
def search(query: str) -> str:
    """Search, with the help of an agent."""
    found = Shelf().invoke(query)[0].page_content
    return (
        agent([Till().tool], [], call("refund", amount=1), found)
        .invoke({"messages": [("user", found)]})["messages"][-1]
        .text
    )


@pytest.fixture
def config(recorder):
    return {"callbacks": [FlightHandler(recorder)], "configurable": {"thread_id": "t1"}}


def test_a_node_has_its_state_before_and_its_update(config, recorded):
    class State(TypedDict):
        count: int
        name: str

    graph = StateGraph(State).add_node("add", lambda state: {"count": state["count"] + 1}).add_edge(START, "add")
    graph.compile().invoke({"count": 1, "name": "kim@example.com"}, config)
    before, after = (note for note in recorded().payloads("langgraph_node") if note["name"] == "add")
    assert before["state_before"] == {"count": 1, "name": "[REDACTED:email]"}
    assert (after["state_update"], after["step"]) == ({"count": 2}, 1)


def test_a_span_id_comes_from_the_run_id(config, recorded):
    run_id = uuid4()
    FakeListLLM(responses=["hi"]).invoke("hello", {**config, "run_id": run_id})
    prompt, response = recorded().events
    assert prompt["spanId"] == "s_" + urlsafe_b64encode(run_id.bytes).decode().rstrip("=")
    assert (prompt["payload"]["text"], response["payload"]["text"]) == ("user: hello", "hi")


def test_a_retriever_gives_its_query_and_documents_or_its_error(config, recorded):
    Shelf().invoke("fish", config)
    with pytest.raises(ValueError, match="no query"):
        Shelf().invoke("", config)
    documents = [{"pageContent": "swordfish, says [REDACTED:email]", "metadata": {"page": 3}}]
    assert recorded().payloads("retriever") == [{"query": "fish", "documents": documents}]
    assert recorded().payloads("error") == [{"message": "ValueError: no query"}]


def test_agent_actions_are_ignored(config, recorded):
    chain = CallbackManager(config["callbacks"]).on_chain_start({"name": "old"}, {})
    chain.on_agent_action(AgentAction("refund", "5", ""))
    chain.on_chain_end({})
    assert len(recorded().events) == 2


def test_an_interrupt_is_not_an_error_and_the_answer_is_under_the_call(config, recorder, recorded, load):
    guard = load("rules: [{id: check, tool: refund, effect: ask}]", audit=recorder)
    till = Till()
    graph = agent([till.tool], [GuardMiddleware(guard)], call("refund", amount=5), checkpointer=InMemorySaver())
    graph.invoke(HELLO, config)
    graph.invoke(Command(resume=True), config)
    trace = recorded()
    assert till.paid == [5]
    assert trace.of("interrupt")
    assert not trace.of("error")
    asked, answered = trace.of("guard_decision")
    assert (asked["payload"]["effect"], answered["payload"]["answer"]["approved"]) == ("ask", True)
    assert trace.parent(answered) == trace.parent(trace.of("tool_result")[0])


def test_what_happened_inside_a_withheld_call_is_recorded_without_content(config, recorder, recorded, load):
    agent([search], [GuardMiddleware(load(WITHHOLD, audit=recorder))], call("search", query="q")).invoke(HELLO, config)
    trace = recorded()
    assert "swordfish" not in trace.text
    assert trace.payloads("retriever")[0]["query"] == "[WITHHELD]"
    assert len(trace.of("response")) == 4


def test_withheld_content_is_kept_on_request(tmp_path, recorded, load):
    recorder = FlightRecorder(tmp_path / "traces.jsonl", keep_withheld=True)
    graph = agent([search], [GuardMiddleware(load(WITHHOLD, audit=recorder))], call("search", query="q"))
    graph.invoke(HELLO, {"callbacks": [FlightHandler(recorder)]})
    assert recorded().payloads("retriever")[0]["documents"][0]["pageContent"] == "swordfish, says [REDACTED:email]"


def test_a_result_denied_by_a_log_failure_is_withheld_too(config, recorder, recorded, load):
    def full_disk(record):
        if record["hook"] == "after_tool":
            raise OSError

    guard = load(WITHHOLD.replace("effect", "when: 'false', effect"), audit=AuditLog(full_disk, recorder))
    agent([search], [GuardMiddleware(guard)], call("search", query="q")).invoke(HELLO, config)
    assert "swordfish" not in recorded().text
    assert recorded().payloads("guard_decision")[-1]["effect"] == "deny"


def test_a_handler_on_the_model_alone_cannot_outrun_the_guard(recorder, recorded, load):
    guard = load("rules: [{id: r, hook: after_model, effect: deny}]", audit=recorder)
    chat = model("swordfish")
    chat.callbacks = [FlightHandler(recorder)]
    RunnableLambda(lambda text: guard.after_model(chat.invoke(text).text)).invoke("hello")
    assert recorded().payloads("response")[0]["text"] == "[WITHHELD]"


def test_guarded_plain_tools_have_one_span_for_each_call(config, recorder, recorded, load):
    guard = load("rules: [{id: big, when: args.amount > 100, effect: deny}]", audit=recorder)
    (refund,) = guard_tools(guard, [Till().tool])
    RunnableLambda(lambda calls: list(map(refund.invoke, calls))).invoke(
        [call("refund", amount=500), {"amount": 5}], config
    )
    _, *kinds, _ = [event["kind"] for event in recorded().events]
    assert kinds == ["tool_call", "note", "tool_call", "note", "tool_result"]


def test_runs_at_once_with_the_same_session_and_call_id_stay_apart(config, recorder, recorded, load):
    guard = load("rules: [{id: odd, when: args.amount % 2 == 1, effect: deny}]", audit=recorder)

    def run(amount):
        agent([Till().tool], [GuardMiddleware(guard)], call("refund", amount=amount) | {"id": "c"}).invoke(
            HELLO, config
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(8)))
    trace = recorded()
    effects = {trace.parent(n)["payload"]["input"]["amount"]: n["tags"]["effect"] for n in trace.of("guard_decision")}
    assert effects == {amount: "deny" if amount % 2 else "allow" for amount in range(8)}
    assert len(trace.traces) == 8


def test_a_long_conversation_keeps_its_latest_messages(config, recorded):
    agent([], []).invoke({"messages": [("user", f"number {n} " + "word " * 400) for n in range(900)]}, config)
    text = recorded().payloads("prompt")[0]["text"]
    assert "number 899" in text.splitlines()[-1]
    assert "number 0 " not in text


def test_any_state_makes_a_valid_event(config, recorded):
    state = {1: object(), "nan": float("nan"), "text": "\ud800", "bytes": b"x", "big": 2**80}
    state["self"] = state
    assert RunnableLambda(lambda given: given).invoke(state, config) is state
    assert recorded().payloads("note")[0]["state_before"]["nan"] == "NaN"


def test_a_handler_refuses_what_is_not_a_recorder():
    with pytest.raises(GuardrailsError, match="must be a `FlightRecorder`, not `str`"):
        FlightHandler("traces.jsonl")
