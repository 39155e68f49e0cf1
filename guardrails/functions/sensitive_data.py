"""`sensitive` and `redact` for a policy that has kinds of the application's own."""

from collections.abc import Iterable
from typing import Any

from guardrails import sensitive
from guardrails.sensitive.findings import Replace
from guardrails.sensitive.kinds import BUILT_IN_KINDS, KINDS, Kind, KindError, by_name


class PolicyKinds:
    """Turns the names that a rule gives into kinds."""

    def __init__(self, own: Iterable[Kind]) -> None:
        named = by_name(own)
        self._known: dict[str, str | Kind] = {**{name: name for name in BUILT_IN_KINDS}, **named}
        self._default: tuple[str | Kind, ...] = (*KINDS, *named.values())

    def find(self, value: object, *names: Any) -> list[str]:
        return sensitive.find(value, self._kinds(*names))

    def redact(self, value: object, *names: Any, replace: Replace | None = None) -> Any:
        return sensitive.redact(value, self._kinds(*names), replace=replace)

    def _kinds(self, names: Any = None) -> tuple[str | Kind, ...]:
        if names is None:
            return self._default
        given: list[str] = list(map(str, names)) if type(names) is list else [names]
        for name in given:
            if name not in self._known:
                raise KindError(f"unknown kind `{name}`; the kinds are {', '.join(self._known)}")
        return tuple([self._known[name] for name in given])
