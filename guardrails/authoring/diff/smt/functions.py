"""Calls on symbolic values.

Constant calls run in the real evaluator. Any other call gives an unknown result that fits the overload table, which
cel.smt2 or a method here makes exact where it can.
"""

import glob
import string
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from typing import Any

from guardrails.authoring.diff.smt import patterns
from guardrails.authoring.diff.smt.solver import Term, is_defined
from guardrails.authoring.diff.smt.values import Predicate, Value, Values
from guardrails.cel.check.types import UNKNOWN
from guardrails.cel.codegen.compiler import Scope, compile_value
from guardrails.cel.overloads import Library, display_name
from guardrails.cel.runtime import operations
from guardrails.cel.runtime.dispatch import call_site
from guardrails.cel.runtime.frame import StrictFrame
from guardrails.cel.runtime.values import NOTHING, TYPE_NAMES
from guardrails.cel.syntax.parser import parse
from guardrails.functions.glob import composed
from guardrails.functions.registry import policy_library

FORGOTTEN = object()
"""The `tracker` of a set or text that is taken to be empty."""
_BUILT_IN = policy_library({}).overloads
_MAX_BRANCHES = 12
_TESTS = {"null_type": "null", "optional_type": "optional"} | dict.fromkeys(("int", "uint", "double"), "number")
_TESTS |= {kind: kind for kind in ("bool", "string", "list", "map")}
_IN_OTHER_TERMS = {
    "_>_": ("_<_", True, False),
    "_>=_": ("_<_", False, True),
    "_<=_": ("_<_", True, True),
    "_!=_": ("_==_", False, True),
}
"""For each operator: another one, whether to swap its operands, and whether to negate its result."""
_CASES = {
    ".lowerAscii": ("STRING_TO_LOWER", string.ascii_uppercase),
    ".upperAscii": ("STRING_TO_UPPER", string.ascii_lowercase),
}
_AS_GLOB = {".contains": "*{}*", ".startsWith": "{}*", ".endsWith": "*{}", "_==_": "{}"}
_ANY_PATTERN = {".runs": 'shell("a")', ".inDomain": 'url("https://a.com")', ".glob": 'path("a")', ".mayBe": 'path("a")'}
"""Methods that say whether any of their patterns matches, each with a receiver on which to check the patterns."""


class Functions(Values):
    """`null_defaults` has the keys at which a null counts as absent. It is `None` if the tool's schema is not known."""

    def __init__(
        self, searching: bool, deadline: float, library: Library, null_defaults: frozenset[str] | None
    ) -> None:
        super().__init__(searching, deadline)
        self.library = library
        self.null_defaults = null_defaults
        self.names: dict[str, None] = {}
        """The names of the fields that were read."""
        self.unmodelled: dict[str, None] = {}
        """The constructs whose results were taken as unknown."""
        self.state: dict[Hashable, Value] = {}
        """The value of each tracker that was read."""
        self.is_hidden: Callable[[int], bool] = lambda fingerprint: False
        """Whether an expression is taken as unknown if it has a loop."""
        self.has_hidden = False
        self.keys: list[Value] = []
        """The key under which each tracker was used."""
        self.lookups: list[tuple[Hashable, Value, Value]] = []
        """For each lookup in a set or text tracker: the tracker, what was looked for, and whether it was found."""

    def _frame(self) -> StrictFrame:
        frame = StrictFrame()
        frame.null_defaults = self.null_defaults or frozenset()
        return frame

    def _hides_null(self, key: Term) -> Term:
        if self.null_defaults is None:  # a host may have the schema even though `diff` does not
            return self.maybe("null default", self.construct("string", key))
        return self.any(self.equal(key, each) for each in sorted(self.null_defaults))

    def negated(self, value: Value) -> Value:
        return self.boolean(self.test(value, "false"), self.test(value, "true"))

    def by_branch(self, value: Value, function: Callable[[Value], Value]) -> Value:
        if not value.branches or value.leaves > _MAX_BRANCHES:
            return function(value)
        test, then, otherwise = value.branches
        return self.choose(test, self.by_branch(then, function), self.by_branch(otherwise, function))

    def select(self, value: Value, key: str, optional: bool) -> Value:
        if value.branches and value.leaves <= _MAX_BRANCHES:
            return self.by_branch(value, lambda each: self.select(each, key, optional))
        if value.constant is not UNKNOWN:
            if optional:
                return self.constant(operations.select_optional(self._frame(), value.constant, key, None))
            return self.constant(operations.select(self._frame(), value.constant, key, self.error.constant, None))
        if value.fields is not None and not optional:
            return value.fields.get(key, self.error)
        self.note_read(value.term, key)
        self.names[key] = None
        function = "select_optional" if optional else "select_field"
        return Value(self.call(function, value.term, key, self._hides_null(key)))

    def or_else(self, optional: Value, otherwise: Value, unwrap: bool) -> Value:
        def one(value: Value) -> Value:
            if value.constant is not UNKNOWN and value.constant is not NOTHING:
                return self.constant(operations.or_else(value.constant, None, unwrap))
            found = Value(self.part("inner", value.term)) if unwrap else value
            found = self.choose(self.test(value, "present"), found, self.error)
            return self.choose(self.test(value, "empty"), otherwise, found)

        return self.by_branch(optional, one)

    def apply(self, name: str, *arguments: Value) -> Value:
        if name in _IN_OTHER_TERMS:
            name, is_swapped, is_negated = _IN_OTHER_TERMS[name]
            result = self.apply(name, *arguments[:: -1 if is_swapped else 1])
            return self.negated(result) if is_negated else result
        if name == "!_":
            return self.negated(arguments[0])
        overloads = self.library.overloads.get(name)
        if overloads is None or any(each is self.error for each in arguments):
            return self.error
        if all(each.constant is not UNKNOWN for each in arguments) and all(each.pure for each in overloads):
            return self.constant(call_site(name, overloads, [], False)(self._frame(), *[a.constant for a in arguments]))
        for at, argument in enumerate(arguments):
            if argument.branches and sum(each.leaves for each in arguments) <= _MAX_BRANCHES:
                before, after = arguments[:at], arguments[at + 1 :]
                return self.by_branch(argument, lambda each: self.apply(name, *before, each, *after))  # noqa: B023
        result = self._unknown_result(name, arguments)
        short = name.lstrip(".") if name in _BUILT_IN else ""  # an application may name its function `trim`
        counts = {len(each.parameters) for each in overloads}
        if is_defined(short) and len(arguments) == min(counts):
            result = Value(self.call(short, *[each.term for each in arguments], result.term))
        if (method := _METHODS.get(short)) and (exact := method(self, name, result, *arguments)):
            result = exact
        elif not is_defined(short):
            self.unmodelled[f"`{display_name(name)}`"] = None
        return self.unless_failed(arguments, result)

    def _is_kind(self, value: Value, kind: str) -> Term:
        return kind == "dyn" or kind.isupper() or self.test(value, kind if kind in _TESTS.values() else "other")

    def _unknown_result(self, name: str, arguments: Sequence[Value]) -> Value:
        """An error unless some overload accepts the arguments. Otherwise an error, or a value of that one's type."""
        result = Value(self.unknown(("call", name), "V", *[each.term for each in arguments]))
        signatures = {
            tuple(_TESTS.get(each.kind, each.kind) for each in (*parameters, overload.result)): None
            for overload in self.library.overloads[name]
            if (parameters := overload.parameters_for(len(arguments))) is not None
        }
        fits = self.any(self.all(map(self._is_kind, [*arguments, result], kinds)) for kinds in signatures)
        return self.choose(fits, result, self.error)

    # Each method below takes the function's name, the result so far, and the arguments. `None` keeps that result.

    def _size(self, name: str, result: Value, value: Value) -> Value | None:
        if not (value.some or value.branches):
            return None
        count = self.make("ADD", 1, self.make("ABS", self.unknown("more items", "Int", value.term)))
        size = self.built("int", self.ite(self.is_filled(value), count, self.literal(0)))
        return self.choose(self.test(value, "list"), size, result)

    def _add(self, name: str, result: Value, left: Value, right: Value) -> Value:
        def some(predicate: Predicate) -> Term:
            return self.any(self.some(each, predicate) for each in (left, right))

        are_lists = self.all([self.test(left, "list"), self.test(right, "list")])
        return self.choose(are_lists, self.list_of(name, [left.term, right.term], some), result)

    def _flatten(self, name: str, result: Value, value: Value, depth: Value | None = None) -> Value | None:
        def some(inside: Value, levels: int, predicate: Predicate) -> Term:
            def holds(item: Value) -> Term:
                is_nested = levels > 0 and self.test(item, "list")
                return self.ite(
                    is_nested, is_nested is not False and some(item, levels - 1, predicate), predicate(item)
                )

            return self.some(inside, holds)

        levels = depth.constant if depth else 1
        if type(levels) is not int or not 0 <= levels <= 3:
            return None
        flat = self.list_of((name, levels), [value.term], partial(some, value, levels))
        return self.choose(self.test(value, "list"), flat, self.error)

    def _type(self, name: str, result: Value, value: Value) -> Value:
        for kind in ("bool", "int", "double", "string", "list", "map"):
            result = self.choose(self.test(value, kind), self.constant(TYPE_NAMES[kind]), result)
        return result

    def _index(self, name: str, result: Value, container: Value, key: Value) -> Value | None:
        if type(key.constant) is str:
            return self.choose(self.test(container, "map"), self.select(container, key.constant, "?" in name), result)
        if type(container.constant) is dict:
            found = self.constant(NOTHING) if "?" in name else self.error
            for each in (self.constant(each) for each in container.constant if type(each) is str):
                found = self.choose(self.equal(key.term, each.term), self.apply(name, container, each), found)
            return self.choose(self.test(key, "string"), found, result)
        self.note_read(container.term, key.constant if type(key.constant) is int else self.part("text", key.term))
        return None

    def _remembered(self, name: str, result: Value, tracker: Value, wanted: Value) -> Value | None:
        if tracker.tracker is FORGOTTEN:
            return self.false
        self.lookups.append((tracker.tracker, wanted, result))
        return result

    def _in(self, name: str, result: Value, wanted: Value, container: Value) -> Value | None:
        if container.tracker is not None:
            return self._remembered(name, result, container, wanted)
        if type(items := container.constant) is list and items and all(type(each) is str for each in items):
            # The general case below is too large for an allow list with thousands of entries.
            is_found = self.any(self.equal(wanted.term, self.constant(each).term) for each in items)
            return self.boolean(is_found, self.test(wanted, "string", "null"))
        is_listed = self.test(container, "list")
        if type(container.constant) is dict:
            is_listed = all(type(key) is str and value is not None for key, value in container.constant.items())
        elif (is_field := self.all([self.test(container, "map"), self.test(wanted, "string")])) is not False:
            key = self.part("text", wanted.term)
            self.note_read(container.term, key)
            holds = self.call("holds", container.term, key, self._hides_null(key))
            is_plain = self.negate(self.all([self.call("has_other_keys", container.term), self.test(result, "error")]))
            result = self.choose(is_field, self.boolean(holds, is_plain), result)
        if is_listed is False:
            return result

        def is_equal(item: Value) -> Term:
            rounded = self.unknown(("call", "_==_"), "V", wanted.term, item.term)
            return self.call("equal_scalars", wanted.term, item.term, rounded)

        is_comparable = self.any([
            self.test(wanted, "null"),
            self.every(container, lambda item: self.test(item, "null")),
            self.some(container, lambda item: self.call("same_kind", wanted.term, item.term)),
        ])  # fmt: skip
        found = self.boolean(self.some(container, is_equal), is_comparable)
        is_simple = self.test(wanted, "scalar")
        if type(container.constant) is list:
            is_simple = self.any([is_simple, self.every(container, lambda item: self.test(item, "scalar"))])
        return self.choose(self.all([is_listed, is_simple]), found, result)

    def is_in(self, text: Value, language: Term) -> Term:
        return self.make("STRING_IN_REGEXP", self.part("text", text.term), language)

    def _recase(self, name: str, result: Value, text: Value) -> Value:
        kind, absent = _CASES[name]
        recased = self.built("string", self.make(kind, self.part("text", text.term)), recased=(text, absent))
        return self.choose(self.test(text, "string"), recased, self.error)

    def _find_recased(self, name: str, result: Value, text: Value, part: Value) -> Value:
        """The solver is slow at changing case, and quick at the equivalent pattern on the original text."""
        if not text.recased or type(part.constant) is not str:
            return result
        original, absent = text.recased
        if any(char in absent for char in part.constant):
            return self.false
        chars = (f"[{c}{c.swapcase()}]" if c in string.ascii_letters else glob.escape(c) for c in part.constant)
        pattern = patterns.glob(self, _AS_GLOB[name].format("".join(chars)))
        return self.built("bool", self.is_in(original, pattern))

    def _matches(self, name: str, result: Value, text: Value, pattern: Value) -> Value | None:
        if type(pattern.constant) is not str or self.apply(name, self.constant(""), pattern) is self.error:
            return None
        if (language := patterns.regex(self, pattern.constant)) is None:
            self.unmodelled[f"the pattern `{pattern.constant}`"] = None
        found = self.test(result, "true") if language is None else self.is_in(text, language)
        return self.choose(self.test(text, "string"), self.built("bool", found), self.error)

    def _composed(self, text: Value) -> Value:
        """The text in Unicode's composed form, which `glob` matches. Only ASCII is known to stay as it is."""
        if self.searching:
            return text
        is_ascii = self.is_in(text, self.make("REGEXP_STAR", self.make("REGEXP_RANGE", "\x00", "\x7f")))
        self.unmodelled["how `glob` reads accents"] = None
        return self.choose(is_ascii, text, Value(self.unknown("composed", "V", text.term)))

    def _any_pattern(self, name: str, result: Value, receiver: Value, given: Value) -> Value | None:
        """Each pattern is a separate unknown, so that a longer list is known to match at least as much."""
        listed = [given.constant] if type(given.constant) is str else given.constant
        if type(listed) is not list or not listed or not all(type(each) is str for each in listed):
            return None
        if not _accepts(self.library, name, tuple(listed)):
            return None
        found = self.any(self.unknown((name, each), "Bool", receiver.term) for each in listed)
        kind = "map" if name == ".runs" else "other"
        works = self.all([self.test(receiver, kind), self.negate(self.maybe((name, None), receiver.term))])
        result = self.choose(works, self.boolean(found, True), self.error)
        if name != ".glob":
            self.unmodelled[f"`{display_name(name)}`"] = None
        elif (is_text := self.test(receiver, "string")) is not False:
            text = self._composed(receiver)
            found = self.any(self.is_in(text, patterns.glob(self, composed(each))) for each in listed)
            result = self.choose(is_text, self.boolean(found, True), result)
        return result


@cache
def _accepts(library: Library, name: str, listed: tuple[str, ...]) -> bool:
    """Whether the patterns are all valid. If so, only the receiver can make the call fail."""
    check = compile_value(parse(f"patterns.map(each, {_ANY_PATTERN[name]}{name}(each))"), Scope(library, True))
    return type(check({"patterns": list(listed)}, StrictFrame())) is list


_METHODS: dict[str, Callable[..., Any]] = {
    "size": Functions._size,
    "_+_": Functions._add,
    "flatten": Functions._flatten,
    "type": Functions._type,
    "_[_]": Functions._index,
    "_[?_]": Functions._index,
    "_in_": Functions._in,
    "mentions": Functions._remembered,
    "matches": Functions._matches,
    **{name.lstrip("."): Functions._recase for name in _CASES},
    **{name.lstrip("."): Functions._find_recased for name in _AS_GLOB},
    **{name[1:]: Functions._any_pattern for name in _ANY_PATTERN},
}
