"""Runs the LALR table that `grammar` makes. It uses no recursion, so nesting costs only memory."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

_END = "$END"


class UnexpectedTokenError(Exception):
    def __init__(self, token: re.Match[str]) -> None:
        self.token = token


class _Repetition(list[Any]):
    """The parts of a `(...)*`, which belong to the rule around it."""


class Automaton:
    """`builders` make a rule's value from its parts, among which tokens are matches.

    A rule of one part that has no entry in `wrappers` is that part, and costs no call.
    """

    def __init__(self, builders: Mapping[str, Callable[[list[Any]], Any]], wrappers: frozenset[str]) -> None:
        table = json.loads(Path(__file__).with_name("parse_table.json").read_bytes())
        patterns = table["patterns"] | {"OTHER": r"[\s\S]", "END": r"\Z"}
        self._tokens = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())).finditer
        self._symbols = {symbol: symbol for symbol in table["symbols"]} | {"": _END}
        self._ignored = frozenset(table["ignored"])
        self._states: list[dict[str, Any]] = table["states"]
        self._accept = table["accept"]
        self._builders = builders
        self._wrappers = wrappers

    def parse(self, text: str) -> Any:
        rows, wrappers = self._states, self._wrappers
        states = [0]
        values: list[Any] = []
        for token in self._tokens(text):
            if token.lastgroup in self._ignored:
                continue
            kind = self._symbols.get(token[0], token.lastgroup or "")
            while type(move := rows[states[-1]].get(kind)) is not int:
                if move is None:
                    if kind == _END and states[-1] == self._accept:
                        return values[0]
                    raise UnexpectedTokenError(token)
                rule, length = move
                if length > 1 or rule in wrappers:
                    values[-length:] = [self._reduce(rule, values[-length:])]
                    del states[len(values) + 1 :]
                states[-1] = rows[states[-2]][rule]
            states.append(move)
            values.append(token)
        raise AssertionError("the end of the text is always a token")

    def _reduce(self, rule: str, parts: list[Any]) -> Any:
        if rule.startswith("__"):
            repetition = parts.pop(0) if type(parts[0]) is _Repetition else _Repetition()
            repetition += parts
            return repetition
        if len(parts) > 1 and type(parts[1]) is _Repetition:
            parts[1:2] = parts[1]
        return self._builders[rule](parts)
