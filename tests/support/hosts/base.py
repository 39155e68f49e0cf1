"""What a driver gives the contract suite, and what it is given.

To add a host, add a module to this package with `HOSTS = [YourHost]`. A host with a model subclasses `Host` and writes
`send`; one that sees only tool calls subclasses `ToolHost` and writes `call`. Either may write `close`. Import the
framework inside those methods: every driver is imported when tests are collected.

A driver builds the real host around `self.guard` and these parts of `self.script`:

    tools           plain, annotated, synchronous functions that only record their calls
    instruction     the system prompt
    reply(request)  the model: give it a `Request`, and it returns the next `Turn` or raises the scripted error
    approver        `None` if there is nobody to ask, or else `approver(tool, args) -> bool`; it may raise
    context         `None`, or the application's context function, which takes any arguments; it may raise
"""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from guardrails.engine.flow import NOTICE_KEY
from guardrails.events import HOOKS

TOOL_HOOKS = frozenset(name for name, hook in HOOKS.items() if hook.has_tool)
FEATURES = {
    "ask": "puts a question to `script.approver`, and logs the answer",
    "nobody": "knows when there is nobody to ask, and refuses",
    "approver": "calls an approver itself, so that the approver can raise",
    "context": "takes `script.context`",
    "conversion": "knows the tools' schemas",
    "notice": "tells the model of a rewrite",
    "parallel": "runs the calls of one turn together",
    "raises": "lets an error that no rule answers end the run",
    "sessions": "keeps several sessions apart",
    "streaming": "streams the model's text",
    "users": "gives `user` to rules as `context.user.id`",
}


class Call(NamedTuple):
    name: str
    args: Any


class Turn(NamedTuple):
    """One reply of the model. When streaming, send `chunks` one by one. Report `USAGE` with every turn."""

    text: str = ""
    calls: tuple[Call, ...] = ()

    @property
    def chunks(self):
        return [self.text[start : start + 4] for start in range(0, len(self.text), 4)]


USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}


class Result(NamedTuple):
    """What the model is shown for one call, with the host's envelope removed."""

    value: Any
    notice: str | None = None

    @classmethod
    def of(cls, shown):
        """From a value or its JSON text, with any notice put there by `flow.with_notice`."""
        if isinstance(shown, str) and shown.startswith(("{", "[")):
            shown = json.loads(shown)
        if not isinstance(shown, dict):
            return cls(shown)
        value = {key: item for key, item in shown.items() if key != NOTICE_KEY}
        return cls(value["result"] if list(value) == ["result"] else value, shown.get(NOTICE_KEY))


class Request(NamedTuple):
    """What the model is shown."""

    results: list[Result]
    """For every call of the session so far, in the order in which the model made them."""
    texts: tuple[str, ...] = ()
    """The user's and the model's messages that have text, oldest first."""
    system: str = ""
    """It may hold more than `script.instruction`."""
    tools: tuple[str, ...] = ()


class Reply(NamedTuple):
    """What the user gets."""

    answer: str
    streamed: tuple[str, ...] = ()
    """When streaming: each piece of the agent's text that reached the caller, in order."""


class ModelDownError(Exception):
    pass


class ToolBrokeError(Exception):
    pass


@dataclass
class Script:
    turns: list[Turn | Exception]
    instruction: str = "You are a support agent."
    approver: Any = None
    context: Any = None
    ran: list[Call] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)

    def reply(self, request):
        self.requests.append(request)
        turn = self.turns[len(self.requests) - 1]
        if isinstance(turn, Exception):
            raise turn
        return turn

    @property
    def tools(self):
        def refund(amount: int) -> dict:
            """Pay money back."""
            self.ran.append(Call("refund", {"amount": amount}))
            return {"paid": amount}

        def search(query: str, limit: int = 10) -> dict:
            """Find orders."""
            self.ran.append(Call("search", {"query": query, "limit": limit}))
            return {"found": limit}

        def read_note(title: str) -> str:
            """Read a note."""
            self.ran.append(Call("read_note", {"title": title}))
            return "the code is swordfish"

        def lookup(order: str) -> dict:
            """Look an order up."""
            self.ran.append(Call("lookup", {"order": order}))
            return {"order": order, "pin": "swordfish"}

        def broken(order: str) -> dict:
            """Always fail."""
            self.ran.append(Call("broken", {"order": order}))
            raise ToolBrokeError("the warehouse is offline")

        return [refund, search, read_note, lookup, broken]


class Host:
    """One is made for each scenario. A scenario that needs a hook or a feature that it lacks is not run on it."""

    name: str
    hooks = frozenset(HOOKS)
    features = frozenset(FEATURES)

    def __init__(self, guard, script):
        self.guard = guard
        self.script = script

    def send(self, text, *, session, user, stream) -> Reply:
        """Run one message to its answer, questions included. The same `user` and `session` continue a conversation."""
        raise NotImplementedError

    def close(self):
        pass


class ToolHost(Host):
    """A host with no model, such as a proxy. This class plays the agent in front of it."""

    hooks = TOOL_HOOKS
    features = frozenset({"ask", "nobody", "conversion", "notice"})

    def call(self, call, *, session, user) -> Result:
        raise NotImplementedError

    def call_together(self, calls, *, session, user) -> list[Result]:
        """Write this too for the `parallel` feature."""
        return [self.call(call, session=session, user=user) for call in calls]

    def send(self, text, *, session, user, stream):
        results = []
        while (turn := self.script.reply(Request(list(results)))).calls:
            results += self.call_together(turn.calls, session=session, user=user)
        return Reply(turn.text)
