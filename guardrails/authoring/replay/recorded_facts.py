"""What the application's functions gave when an event was logged, so that replay does not ask them again."""

from collections.abc import Callable, Iterable
from typing import Any

from guardrails.audit.reading import Record
from guardrails.authoring.replay.recorded_events import Unrecorded, filled, marked
from guardrails.cel.errors import CelError
from guardrails.cel.runtime.interop import as_json
from guardrails.state.format.encoding import canonical


class RecordedFacts:
    """A part of a value that was masked is `Unrecorded`, so only a rule that reads that part becomes unknown."""

    def __init__(self, record: Record) -> None:
        facts, gaps = marked(record, True)
        self._facts: list[Any] = facts["facts"] if type(facts.get("facts")) is list else []
        self._lacks_args = {gap[1] for gap in gaps if gap[:1] == ("facts",) and gap[2:3] == ("args",)}
        self._matched: dict[tuple[str, str], int] = {}

    def value(self, name: str, arguments: tuple[Any, ...], otherwise: Callable[[], Any]) -> Any:
        """Calls whose arguments the log does not hold are matched in the order in which they were made."""
        call = name, canonical(as_json(filled(list(arguments))))
        if call not in self._matched:
            own = {at: fact for at, fact in enumerate(self._facts) if type(fact) is dict and fact["function"] == name}
            blind = [at for at in own if "args" not in own[at] or at in self._lacks_args]
            found = [at for at in own if at not in blind and canonical(own[at]["args"]) == call[1]]
            found += [at for at in blind if at not in self._matched.values()]
            if not found:
                return otherwise()
            self._matched[call] = found[0]
        fact = self._facts[self._matched[call]]
        if "error" in fact:
            raise CelError(f"`{name}` failed with {fact['error']}")
        return fact.get("value", Unrecorded())


def stand_ins(records: Iterable[Record]) -> dict[str, Callable[..., Any]]:
    """For each function that a log names: one whose value is unknown, for calls that the log does not hold."""
    names = set()
    for record in records:
        names.update(record.get("loaded", {}).get("functions", ()))
    return dict.fromkeys(names, _unknown)


def _unknown(*_: Any) -> Unrecorded:
    return Unrecorded()
