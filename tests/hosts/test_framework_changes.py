"""A framework release that renames a private name must stop the adapter, or leave it working."""

import subprocess
import sys

import pytest

# Runs the framework with one text replaced in its source, as a new release might have it, and then starts an adapter.
PROGRAM = """
import sys
from importlib.machinery import SourceFileLoader

package, old, new, start = sys.argv[1:]
usual, changed = SourceFileLoader.get_code, []

def get_code(loader, name):
    if name.startswith(package) and old in (source := loader.get_source(name)):
        changed.append(name)
        return compile(source.replace(old, new), loader.path, "exec")
    return usual(loader, name)

SourceFileLoader.get_code = get_code
import guardrails
guard = guardrails.Guard.load("pack:loops", audit=None, state="memory")
try:
    exec(start)
    print("started")
except guardrails.UnsupportedHostError as error:
    print(error)
assert changed
"""
LANGCHAIN = "from guardrails.adapters.langchain import GuardMiddleware; GuardMiddleware(guard)"
TOOL_NODE = "from guardrails.adapters.langchain import GuardedToolNode; GuardedToolNode(guard, [])"
ADK = "from guardrails.adapters.adk import GuardPlugin; GuardPlugin(guard)"
CALLBACKS = "from guardrails.adapters.adk import callbacks; callbacks(guard)"
MCP = "from guardrails.adapters.mcp.http_server import serve; import asyncio; asyncio.run(serve(None, False, 0, exit))"
OPENAI_AGENTS = "import agents, guardrails.adapters.openai_agents as it; it.guard_agent(guard, agents.Agent('a'))"
PYDANTIC_AI = "from guardrails.adapters.pydantic_ai import GuardCapability; GuardCapability(guard)"
REGISTER = "import sys; sys.modules[__name__] = sys.modules[__name__.removesuffix('_moved')]\n"


def start(*arguments):
    done = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("package", "old", "new", "adapter", "known"),
    [
        ("langgraph", "schedule_task", "submit_task", LANGCHAIN, "langgraph==1.3.6"),
        ("langchain.agents.factory", "inner", "rest", LANGCHAIN, "langchain==1.7.1"),
        ("lang", "_StreamingCallbackHandler", "_StreamHandler", LANGCHAIN, "langchain-core==1.9.8"),
        ("langchain_core.tools", "._run", "._invoke_function", TOOL_NODE, "langchain-core==1.9.8"),
        ("google.adk", "_private_metadata", "_scratch", ADK, "google-adk==2.17.1"),
        ("google.adk", "_run_callbacks", "_call_each", ADK, "google-adk==2.17.1"),
        ("google.adk", "canonical_before_tool_callbacks", "before_tool_chain", CALLBACKS, "google-adk==2.17.1"),
        ("agents", "get_model", "choose_model", OPENAI_AGENTS, "openai-agents==0.30.0"),
        ("agents.tool", "the_func", "user_function", OPENAI_AGENTS, "openai-agents==0.30.0"),
        ("agents", "._agent_instance", "._inner_agent", OPENAI_AGENTS, "openai-agents==0.30.0"),
        ("pydantic_ai", "_output_submitter", "_submitter", PYDANTIC_AI, "pydantic-ai-slim==2.85.0"),
        ("pydantic_ai", "call_func", "function_caller", PYDANTIC_AI, "pydantic-ai-slim==2.85.0"),
        ("mcp", "_request_outbound", "_channel", MCP, "mcp==2.4.1"),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_a_rename_stops_the_adapter_and_names_the_versions_that_work(package, old, new, adapter, known):
    printed = start(package, old, new, adapter)
    assert printed.startswith("the guard cannot work with")
    assert known in printed.partition("it is known to work with")[2]


def test_the_guard_still_judges_last_when_the_agent_factory_has_moved():
    """The self-test lists the guard first, and passes only if a later edit to a call is still denied."""
    future = "from __future__ import annotations\n"
    assert (
        start("langchain.agents.factory", future, future + "__name__ += '_moved'\n" + REGISTER, LANGCHAIN)
        == "started\n"
    )
