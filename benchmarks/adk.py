"""What a guard adds to a run of Google ADK, against a plugin or callbacks that do nothing."""

import asyncio
import gc
import statistics
import tempfile
import time
from pathlib import Path

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.genai import types

from benchmarks.harness import duration, table
from guardrails import Guard
from guardrails.adapters.adk import GuardPlugin, callbacks

CALLS = 10
ROUNDS = 60
EARLIER_MESSAGES = 1000
USAGE = types.GenerateContentResponseUsageMetadata(prompt_token_count=1, candidates_token_count=1)
TOOL_RULES = "rules:\n" + "".join(
    f"  - {{id: r{n}, tool: refund, when: \"args.amount > {1000 + n} || args.order == 'X{n}'\", effect: deny}}\n"
    for n in range(20)
)
TEXT_RULES = """\
  - {id: text, hook: [before_agent, after_model, after_agent], when: "text.contains('swordfish')", effect: deny}
  - {id: request, hook: before_model, when: "messages.exists(m, m.text.contains('swordfish'))", effect: deny}
"""


def refund(order: str, amount: int) -> dict:
    """Pay money back."""
    return {"paid": amount}


class Scripted(BaseLlm):
    model: str = "scripted"
    calls: int
    step: int = 0

    async def generate_content_async(self, llm_request, stream=False):
        self.step = (self.step + 1) % (self.calls + 1)
        args = {"order": f"A-{self.step}", "amount": 40}
        part = types.Part.from_function_call(name="refund", args=args) if self.step else types.Part(text="done")
        yield LlmResponse(content=types.Content(role="model", parts=[part]), usage_metadata=USAGE)


async def nothing(**_):
    return None


def runner_with(calls, plugin=None, **agent_callbacks):
    agent = LlmAgent(name="support", model=Scripted(calls=calls), tools=[refund], **agent_callbacks)
    return InMemoryRunner(app=App(name="shop", root_agent=agent, plugins=[plugin] if plugin else []))


async def timed_run(runner, earlier):
    """Processor seconds for one message. Unlike wall time, this excludes other programs on a busy machine."""
    service, who = runner.session_service, {"user_id": "u1", "session_id": "s1"}
    session = await service.create_session(app_name="shop", **who)
    for event in earlier:
        await service.append_event(session, event)
    message = types.Content(role="user", parts=[types.Part(text="refund my orders")])
    if earlier:
        gc.collect()  # otherwise garbage from the setup is collected during one side's timing
    start = time.process_time()
    events = [event async for event in runner.run_async(new_message=message, **who)]
    seconds = time.process_time() - start
    assert all(each.response == {"paid": 40} for event in events for each in event.get_function_responses())
    assert len(events) == 2 * runner.agent.model.calls + 1
    await service.delete_session(app_name="shop", **who)
    return seconds


async def compare(label, idle, guarded, target, rounds=ROUNDS, earlier=()):
    """Time the two runners alternately, and report the median of the per-round ratios."""
    pairs = []
    for number in range(rounds):
        order = 1 if number % 2 else -1
        pairs.append([await timed_run(runner, earlier) for runner in (idle, guarded)[::order]][::order])
    ratio = statistics.median(ours / theirs for theirs, ours in pairs)
    return label, duration(statistics.median(theirs for theirs, _ in pairs)), f"{ratio - 1:+.1%}", target


def conversation():
    for number in range(EARLIER_MESSAGES):
        role, author = ("model", "support") if number % 2 else ("user", "user")
        content = types.Content(role=role, parts=[types.Part(text=f"message {number} about an order. " * 8)])
        yield Event(author=author, invocation_id=f"i{number // 2}", content=content)


async def main(folder):
    def guard(name, policy, logs=True):
        (folder / f"{name}.yaml").write_text(policy, encoding="utf-8")
        log = folder / f"{name}.jsonl" if logs else None
        return Guard.load(folder / f"{name}.yaml", audit=log, state=folder / "state.db")

    tools, text, earlier = guard("tools", TOOL_RULES), guard("text", TOOL_RULES + TEXT_RULES), list(conversation())
    idle, idle_once = runner_with(CALLS, BasePlugin("idle")), runner_with(1, BasePlugin("idle"))
    idle_callbacks = runner_with(CALLS, **dict.fromkeys(callbacks(tools), nothing))
    long = f"one call after {EARLIER_MESSAGES:,} messages"
    rows = [
        await compare("ten calls, plugin", idle, runner_with(CALLS, GuardPlugin(tools)), "+5%"),
        await compare("ten calls, callbacks", idle_callbacks, runner_with(CALLS, **callbacks(tools)), "+5%"),
        await compare(
            "ten calls, log off", idle, runner_with(CALLS, GuardPlugin(guard("quiet", TOOL_RULES, False))), ""
        ),
        await compare("ten calls, text rules too", idle, runner_with(CALLS, GuardPlugin(text)), ""),
        await compare(long, idle_once, runner_with(1, GuardPlugin(tools)), "", 15, earlier),
        await compare(f"{long}, text rules too", idle_once, runner_with(1, GuardPlugin(text)), "", 15, earlier),
    ]
    table("Google ADK: 20 rules, log on", ["Run", "Doing nothing", "With the guard", "Target"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
