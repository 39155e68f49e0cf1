"""Symbolic CEL values: a solver term, with whatever else is known about the value's structure."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

from guardrails.authoring.diff.smt.limits import LimitError
from guardrails.authoring.diff.smt.solver import INFINITY, Solver, Term
from guardrails.cel.check.types import UNKNOWN
from guardrails.cel.errors import Failure
from guardrails.cel.runtime.decimals import as_decimal
from guardrails.cel.runtime.values import KINDS, NOTHING, BoolKey, Optional

Predicate: TypeAlias = Callable[["Value"], Term]
SEARCHED_ITEMS = 2
"""A search tells only this many items of a list apart. The rest repeat the last of them."""
MAX_CONSTANT_SIZE = 1_000_000

_PRINTED_WHOLE = {"null_type", "bool", "int", "double", "string", "bytes", "type", "timestamp", "duration"}
_TESTS_PASSED = {
    "error": "error",
    "null": "null scalar json",
    "bool": "bool scalar json",
    "int": "int number ordered scalar json",
    "double": "double number ordered scalar json",
    "nan": "nan double number scalar json",
    "string": "string scalar json",
    "list": "list json",
    "map": "map json",
    "empty": "empty optional",
    "present": "present optional",
    "other": "other",
}
"""For each constructor in cel.smt2, the `is.` functions there that are true of it."""


@dataclass(eq=False)
class Value:
    term: Term
    constant: Any = UNKNOWN
    constructor: str | None = None
    branches: "tuple[Term, Value, Value] | None" = None
    """A condition, the value if it holds, and the value if not."""
    leaves: int = 1
    some: Callable[[Predicate], Term] | None = None
    """For a list, the formula that says that some item satisfies a predicate."""
    fields: "dict[str, Value] | None" = None
    tracker: Hashable = None
    recased: "tuple[Value, str] | None" = None
    """For the result of `lowerAscii` or `upperAscii`: the original, and the letters that the result cannot contain."""
    tests: dict[str, Term] = field(default_factory=dict)


class Values(Solver):
    def __init__(self, searching: bool, deadline: float) -> None:
        super().__init__(searching, deadline)
        self.reads: dict[tuple[Term, Term], None] = {}
        """Each container and key, or list and index, that a search has looked up."""
        self._loops: Counter[Term] = Counter()
        self._indexes: dict[tuple[Term, int], Term] = {}
        self._items: dict[Term, Value] = {}
        self._constants: dict[Hashable, Value] = {}
        self.true, self.false, self.error = map(self.constant, (True, False, Failure("")))

    def built(self, constructor: str, *parts: Any, **structure: Any) -> Value:
        return Value(self.construct(constructor, *parts), constructor=constructor, **structure)

    def constant(self, value: Any) -> Value:
        key: Any = type(value), "" if type(value) is Failure else repr(value) if _prints_whole(value) else id(value)
        if key not in self._constants:
            self._constants[key] = self.built(*self._constructed(value, key), constant=value)
        return self._constants[key]

    def _constructed(self, value: Any, key: Hashable) -> tuple[Any, ...]:
        kind = KINDS.get(type(value))
        if type(value) is Failure or value is None or value is NOTHING:
            return ("null" if value is None else "empty" if value is NOTHING else "error",)
        if kind in ("bool", "int", "string"):
            return kind, value
        if type(value) is Optional:
            return "present", self.constant(value.value).term
        identity = self.unknown(("constant", key), "Int")
        if kind == "double" and not math.isnan(value):
            exact = Fraction(as_decimal(value)) if math.isfinite(value) else Fraction(INFINITY) * (1 - 2 * (value < 0))
            return kind, exact, identity
        return "nan" if kind == "double" else kind if kind in ("list", "map") else "other", identity

    def choose(self, test: Term, then: Value, otherwise: Value) -> Value:
        if type(test) is bool or then is otherwise:
            return then if test is True else otherwise
        term = self.ite(test, then.term, otherwise.term)
        return Value(term, branches=(test, then, otherwise), leaves=then.leaves + otherwise.leaves)

    def boolean(self, is_true: Term, is_false: Term) -> Value:
        """True, or else false, or else an error."""
        return self.choose(is_true, self.true, self.choose(is_false, self.false, self.error))

    def test(self, value: Value, *kinds: str) -> Term:
        """Whether one of the functions `is.KIND` of cel.smt2 holds."""
        for kind in kinds:
            if kind not in value.tests:
                value.tests[kind] = self._test(value, kind)
        return self.any(value.tests[kind] for kind in kinds)

    def _test(self, value: Value, kind: str) -> Term:
        if value.branches:
            test, then, otherwise = value.branches
            return self.ite(test, self.test(then, kind), self.test(otherwise, kind))
        if value.constructor == "bool" and kind in ("true", "false"):
            truth = self.part("truth", value.term) if value.constant is UNKNOWN else value.constant
            return truth if kind == "true" else self.negate(truth)
        if value.constructor:
            return kind in _TESTS_PASSED[value.constructor].split()
        return self.call(f"is.{kind}", value.term)

    def unless_failed(self, parts: Iterable[Value], value: Value) -> Value:
        return self.choose(self.any(self.test(part, "error") for part in parts), self.error, value)

    def note_read(self, container: Term, key: Term) -> None:
        if self.searching:
            self.reads[container, self.literal(key)] = None

    def some(self, value: Value, predicate: Predicate) -> Term:
        """Whether the predicate holds for an item of a list, or a key of a map. For other values it means nothing."""
        if value.constant is not UNKNOWN:
            items = value.constant if type(value.constant) in (list, dict) else ()
            return self.any(predicate(self.constant(each.value if type(each) is BoolKey else each)) for each in items)
        if value.branches:
            test, then, otherwise = value.branches
            return self.ite(test, self.some(then, predicate), self.some(otherwise, predicate))
        if value.some:
            return value.some(predicate)

        def at(index: Any) -> Term:
            self.note_read(value.term, index)
            term = self.call("item", value.term, index)
            item = self._items.setdefault(term, Value(term))
            return self.all([self.call("in_range", value.term, index), predicate(item)])

        if self.searching:
            return self.any(map(at, range(SEARCHED_ITEMS)))
        # Equal loops get the same variable, so that they are the same term and cancel out.
        key = value.term, self._loops[value.term]
        if key not in self._indexes:
            self._indexes[key] = self.terms.mkVar(self.sorts["Int"])
        self._loops[value.term] += 1
        body = at(self._indexes[key])
        self._loops[value.term] -= 1
        return body is not False and self.make("EXISTS", self.make("VARIABLE_LIST", self._indexes[key]), body)

    def every(self, value: Value, predicate: Predicate) -> Term:
        return self.negate(self.some(value, lambda item: self.negate(predicate(item))))

    def is_filled(self, value: Value) -> Term:
        """Whether a list or map has any item."""
        if value.constant is not UNKNOWN or value.branches or value.some:
            return self.some(value, lambda _: True)
        return self.call("in_range", value.term, 0)

    def list_of(self, name: Hashable, sources: Iterable[Term], some: Callable[[Predicate], Term] | None) -> Value:
        """A list that is a function of `sources`."""
        return self.built("list", self.unknown(name, "Int", *sources), some=some)


def _prints_whole(value: Any) -> bool:
    """Whether `repr` tells the value from all others. That of a parsed URL or path does not."""
    parts = [value]
    for part in parts:
        if type(part) in (list, dict):
            parts += part.values() if type(part) is dict else part
            if len(parts) > MAX_CONSTANT_SIZE:  # defs can double a list at each step
                raise LimitError(f"a constant has more than {MAX_CONSTANT_SIZE:,} values")
        elif KINDS.get(type(part)) not in _PRINTED_WHOLE:
            return False
    return True
