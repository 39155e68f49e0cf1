"""What a driver gives the contract suite, and what it is given."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from guardrails import Guard
from guardrails.host import HOOKS, NOTICE_KEY, TOOL_HOOKS, PastMessage

FEATURES = {
    "ask": "puts a question to `script.approver`, and logs the answer",
    "nobody": "knows when there is nobody to ask, and refuses",
    "approver": "calls an approver itself, so that the approver can raise",
    "context": "takes `script.context`",
    "conversion": "knows the tools' schemas",
    "history": "starts each conversation with `script.history`, and reports `SeenRequest.calls`",
    "notice": "tells the model of a rewrite",
    "parallel": "runs the calls of one turn together",
    "raises": "lets an error that no rule answers end the run",
    "sessions": "keeps several sessions apart",
    "streaming": "streams the model's text",
    "scope": "runs in the caller's own context, so that it sees `guard.session`",
    "users": "gives `user` to rules as `context.user.id`",
}


class ToolUse(NamedTuple):
    name: str
    args: Any


class Turn(NamedTuple):
    """One reply of the model. When streaming, send `chunks` one by one. Report `USAGE` with every turn."""

    text: str = ""
    calls: tuple[ToolUse, ...] = ()

    @property
    def chunks(self) -> list[str]:
        return [self.text[start : start + 4] for start in range(0, len(self.text), 4)]


USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}


class SeenResult(NamedTuple):
    """What the model is shown for one call, with the host's envelope removed."""

    value: Any
    notice: str | None = None

    @classmethod
    def of(cls, shown: Any) -> "SeenResult":
        """From a value or its JSON text, with any notice put there by `ToolCall.with_notice`."""
        if isinstance(shown, str) and shown.startswith(("{", "[")):
            shown = json.loads(shown)
        if not isinstance(shown, dict):
            return cls(shown)
        value = {key: item for key, item in shown.items() if key != NOTICE_KEY}
        return cls(value["result"] if list(value) == ["result"] else value, shown.get(NOTICE_KEY))


class SeenRequest(NamedTuple):
    """What the model is shown."""

    results: list[SeenResult]
    """For every call of the session so far, in the order in which the model made them."""
    texts: tuple[str, ...] = ()
    """The user's and the model's messages that have text, oldest first."""
    system: str = ""
    """It may hold more than `script.instruction`."""
    tools: tuple[str, ...] = ()
    calls: tuple[ToolUse, ...] = ()
    """The calls that `results` answer."""


class UserReply(NamedTuple):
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
    """`None` if there is nobody to ask, or else `approver(tool, args) -> bool`. It may raise."""
    context: Any = None
    """`None`, or the application's context function, which takes any arguments. It may raise."""
    history: Sequence[PastMessage] = ()
    """Earlier turns that the application supplies, and that the guard has never seen."""
    ran: list[ToolUse] = field(default_factory=list)
    requests: list[SeenRequest] = field(default_factory=list)

    def reply(self, request: SeenRequest) -> Turn:
        """The model: the next turn, or the scripted error."""
        self.requests.append(request)
        turn = self.turns[len(self.requests) - 1]
        if isinstance(turn, Exception):
            raise turn
        return turn

    @property
    def tools(self) -> list[Callable[..., Any]]:
        """Plain, annotated, synchronous functions that only record their calls."""

        def refund(amount: int) -> dict[str, Any]:
            """Pay money back."""
            self.ran.append(ToolUse("refund", {"amount": amount}))
            return {"paid": amount}

        def search(query: str, limit: int = 10) -> dict[str, Any]:
            """Find orders."""
            self.ran.append(ToolUse("search", {"query": query, "limit": limit}))
            return {"found": limit}

        def read_note(title: str) -> str:
            """Read a note."""
            self.ran.append(ToolUse("read_note", {"title": title}))
            return "the code is swordfish"

        def lookup(order: str) -> dict[str, Any]:
            """Look an order up."""
            self.ran.append(ToolUse("lookup", {"order": order}))
            return {"order": order, "pin": "swordfish"}

        def broken(order: str) -> dict[str, Any]:
            """Always fail."""
            self.ran.append(ToolUse("broken", {"order": order}))
            raise ToolBrokeError("the warehouse is offline")

        return [refund, search, read_note, lookup, broken]


class Driver:
    """Builds a real host around `guard` and `script`. One is made for each scenario.

    A scenario that needs a hook or a feature that the driver lacks is not run on it.
    """

    name: str
    hooks = frozenset(HOOKS)
    features = frozenset(FEATURES)

    def __init__(self, guard: Guard, script: Script) -> None:
        self.guard = guard
        self.script = script

    def send(self, text: str, *, session: str, user: str, stream: bool) -> UserReply:
        """Run one message to its answer, questions included. The same `user` and `session` continue a conversation."""
        raise NotImplementedError

    def close(self) -> None:
        """Stop whatever the driver started."""


class ToolDriver(Driver):
    """A host with no model, such as a proxy. This class plays the agent in front of it."""

    hooks = TOOL_HOOKS
    features = frozenset({"ask", "nobody", "conversion", "notice"})

    def call(self, call: ToolUse, *, session: str, user: str) -> SeenResult:
        raise NotImplementedError

    def call_together(self, calls: Sequence[ToolUse], *, session: str, user: str) -> list[SeenResult]:
        """Write this too for the `parallel` feature."""
        return [self.call(call, session=session, user=user) for call in calls]

    def send(self, text: str, *, session: str, user: str, stream: bool) -> UserReply:
        results: list[SeenResult] = []
        while (turn := self.script.reply(SeenRequest(list(results)))).calls:
            results += self.call_together(turn.calls, session=session, user=user)
        return UserReply(turn.text)
