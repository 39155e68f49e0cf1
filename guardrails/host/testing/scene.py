"""One scenario's guard, script and host."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from guardrails import Guard
from guardrails.audit.reading import decisions
from guardrails.host import HOOKS
from guardrails.host.testing.driver import FEATURES, Driver, Script, SeenRequest, ToolUse, Turn, UserReply

_Test = TypeVar("_Test", bound=Callable[..., None])


def needs(*names: str) -> Callable[[_Test], _Test]:
    """Mark a scenario with the hooks and features that a driver must have."""
    assert set(names) <= {*HOOKS, *FEATURES}

    def mark(test: _Test) -> _Test:
        vars(test)["needs"] = names
        return test

    return mark


class Scene:
    """A turn is text, a call, a list of parallel calls, a `Turn` or an exception."""

    def __init__(self, driver: type[Driver], guard: Guard, log: Path, *turns: Any, **script: Any) -> None:
        self.guard, self.script, self._log = guard, Script(list(map(_turn, turns)), **script), log
        self.host = driver(guard, self.script)

    def send(self, text: str = "hello", session: str = "s1", user: str = "u1", stream: bool = False) -> UserReply:
        return self.host.send(text, session=session, user=user, stream=stream)

    @property
    def ran(self) -> list[ToolUse]:
        return self.script.ran

    @property
    def requests(self) -> list[SeenRequest]:
        return self.script.requests

    @property
    def shown(self) -> list[Any]:
        """The tool results in the model's latest request."""
        return [result.value for result in self.requests[-1].results]

    @property
    def records(self) -> list[dict[str, Any]]:
        return list(decisions(self._log))

    @property
    def log(self) -> list[str]:
        """Each decision as `hook tool effect rules`."""
        rows = ([each["hook"], each["tool"], each["effect"], *each["rules"]] for each in self.records)
        return [" ".join(filter(None, row)).replace("policy/", "") for row in rows]


def _turn(given: Any) -> Any:
    if isinstance(given, str):
        return Turn(given)
    if isinstance(given, ToolUse):
        return Turn(calls=(given,))
    return Turn(calls=tuple(given)) if isinstance(given, list) else given


Stage: TypeAlias = Callable[..., Scene]
"""`stage(policy, *turns, options=, **script)`, where `options` are for `Guard.load`."""
