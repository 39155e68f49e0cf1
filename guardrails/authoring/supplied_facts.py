"""Values that stand in for the application's functions, in policy tests and `eval`."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.runtime.interop import as_json
from guardrails.errors import GuardrailsError
from guardrails.functions.lookup import Lookup, is_async
from guardrails.state.format.encoding import canonical


class SuppliedFacts:
    """A fact is named `tenant`, for every call of that function, or `tenant("acme")`, for those JSON arguments."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, str | None], Any] = {}

    def use(self, facts: Any) -> None:
        """These apply from now on. Raises `GuardrailsError`."""
        self._values = _parsed(facts)

    def functions(
        self, every: Iterable[Any], real: Mapping[str, Callable[..., Any]] | None
    ) -> dict[str, Callable[..., Any]]:
        """What to load the policies with, given `every` map of facts that will be used."""
        names = {name for facts in every for name, _ in _parsed(facts)}
        return dict(real or {}) | {name: partial(self._value, name, (real or {}).get(name)) for name in sorted(names)}

    def _value(self, name: str, real: Callable[..., Any] | None, /, *arguments: Any) -> Any:
        for key in (name, canonical(as_json(list(arguments)))), (name, None):
            if key in self._values:
                return self._values[key]
        if real is None:
            raise CelError(f"no fact is given for this call of `{name}`")
        return (Lookup(real) if is_async(real) else real)(*arguments)


def _parsed(facts: Any) -> dict[tuple[str, str | None], Any]:
    if not isinstance(facts, Mapping):
        raise GuardrailsError('`facts` maps functions to their values: {"tenant": {"limit": 100}}')
    parsed: dict[tuple[str, str | None], Any] = {}
    for call, value in facts.items():
        name, bracket, rest = str(call).strip().partition("(")
        try:
            if not name.isidentifier() or (bracket and not rest.endswith(")")):
                raise ValueError
            parsed[name, canonical(json.loads(f"[{rest[:-1]}]")) if bracket else None] = value
        except (ValueError, RecursionError):
            raise GuardrailsError(
                f'`{str(call)[:100]}` is not a fact; write `tenant`, or `tenant("acme")` with JSON arguments'
            ) from None
    return parsed
