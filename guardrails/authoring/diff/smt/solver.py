"""A thin layer over cvc5. A formula is a cvc5 term or a Python bool, so that constant parts never reach the solver."""

import time
from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from functools import cache
from pathlib import Path
from string import Template
from typing import Any, Literal, TypeAlias, TypeVar

from guardrails.authoring.diff.smt.limits import MAX_STEP_SECONDS, MAX_TERMS, LimitError, run_limited
from guardrails.extras import require

cvc5 = require("cvc5", extra="diff")
Term: TypeAlias = Any
T = TypeVar("T")

MAX_CHARACTER = 0x2FFFF
"""The last character of the solver's alphabet."""
MAX_STRING_LENGTH = 100_000
INFINITY = 10**400
_NUMBERS = {"INFINITY": INFINITY, "HUGE": 10**300, "OVERFLOW": 2**1024 - 2**970}


_OPTIONS = {
    "incremental": "true",
    "verbosity": "-1",
    # Rearranging nested loops can take exponential time, in a step that ignores the time limit.
    "miniscope-quant": "off",
    "prenex-quant": "none",
    "cond-var-split-quant": "off",
    "ite-lift-quant": "none",
    "cegqi": "false",
    "enum-inst": "true",
    "inst-max-rounds": "12",
}


@cache
def _definitions(searching: bool) -> str:
    text = Template(Path(__file__).with_name("cel.smt2").read_text(encoding="utf-8"))
    numbers = {name: f"{number}.0" for name, number in _NUMBERS.items()}
    return f"(set-logic ALL)(define-fun searching () Bool {str(searching).lower()}){text.substitute(numbers)}"


def is_defined(name: str) -> bool:
    """Whether cel.smt2 models the function with this name."""
    return f"(define-fun |{name}| " in _definitions(False)


class Solver:
    """`deadline` is a value of `time.monotonic()`."""

    def __init__(self, searching: bool, deadline: float) -> None:
        self.searching = searching
        self.gave_up = ""
        """The limit at which the solver was stopped, if it was."""
        self._deadline = deadline
        self._seconds_left()
        self._translate_until = time.process_time() + MAX_STEP_SECONDS
        self._terms_left = MAX_TERMS
        self.terms = cvc5.TermManager()
        self._solver = cvc5.Solver(self.terms)
        self._solver.setOption("produce-models", str(searching).lower())
        for option, setting in _OPTIONS.items():
            self._solver.setOption(option, setting)
        self._parser = cvc5.InputParser(self._solver)
        self._read(_definitions(searching))
        while not (command := self._parser.nextCommand()).isNull():
            command.invoke(self._solver, self._parser.getSymbolManager())
        self._symbols: dict[Hashable, Term] = {}
        self.sorts = {"V": self._symbol("null").getSort(), "Int": self.terms.getIntegerSort()}
        self.sorts |= {"Bool": self.terms.getBooleanSort(), "Real": self.terms.getRealSort()}
        self._datatype = self.sorts["V"].getDatatype()

    def _seconds_left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise LimitError("the time limit was reached")
        return seconds

    def check_time(self) -> None:
        """Loops over constants make no terms, so the limit on terms does not bound a translation."""
        if time.process_time() > self._translate_until:
            raise LimitError(f"translating it took more than {MAX_STEP_SECONDS:g} s")

    def _read(self, text: str) -> None:
        self._parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, text, "cel.smt2")

    def _symbol(self, name: str) -> Term:
        if name not in self._symbols:
            self._read(f"|{name}|")
            self._symbols[name] = self._parser.nextTerm()
        return self._symbols[name]

    def literal(self, value: Any) -> Term:
        if type(value) is bool:
            return self.terms.mkBoolean(value)
        if type(value) is int:
            return self.terms.mkInteger(str(value))
        if type(value) is Fraction:
            return self.terms.mkReal(str(value))
        if type(value) is str:
            if len(value) > MAX_STRING_LENGTH:
                raise LimitError(f"a string has more than {MAX_STRING_LENGTH:,} characters")
            if max(value, default="") > chr(MAX_CHARACTER):
                raise LimitError("a string has a character beyond U+2FFFF")
            return self.terms.mkString("".join(f"\\u{{{ord(char):x}}}" for char in value), True)
        return value

    def make(self, kind: str, *parts: Any) -> Term:
        self._terms_left -= 1
        if self._terms_left < 0:
            raise LimitError(f"the formula has more than {MAX_TERMS:,} terms")
        return self.terms.mkTerm(getattr(cvc5.Kind, kind), *map(self.literal, parts))

    def call(self, name: str, *arguments: Any) -> Term:
        """Apply a function of cel.smt2."""
        return self.make("APPLY_UF", self._symbol(name), *arguments)

    def construct(self, constructor: str, *parts: Any) -> Term:
        return self.make("APPLY_CONSTRUCTOR", self._datatype[constructor].getTerm(), *parts)

    def part(self, selector: str, term: Term) -> Term:
        return self.make("APPLY_SELECTOR", self._datatype.getSelector(selector).getTerm(), term)

    def unknown(self, name: Hashable, sort: str, *arguments: Term) -> Term:
        """Apply a function of which nothing is known, except that equal arguments give equal results."""
        key = name, sort, len(arguments)
        if key not in self._symbols:
            result = self.sorts[sort]
            domain = [self.sorts["V"]] * len(arguments)
            self._symbols[key] = self.terms.mkConst(self.terms.mkFunctionSort(domain, result) if domain else result)
        return self.make("APPLY_UF", self._symbols[key], *arguments) if arguments else self._symbols[key]

    def maybe(self, name: Hashable, *arguments: Term) -> Term:
        """An unknown condition. A proof must allow for it, and a search assumes that it is false."""
        return False if self.searching else self.unknown(name, "Bool", *arguments)

    def any(self, formulas: Iterable[Term]) -> Term:
        return self._join("OR", True, formulas)

    def all(self, formulas: Iterable[Term]) -> Term:
        return self._join("AND", False, formulas)

    def _join(self, kind: str, decisive: bool, formulas: Iterable[Term]) -> Term:
        parts = []
        for formula in formulas:
            if formula is decisive:
                return decisive
            if type(formula) is not bool:
                parts.append(formula)
        return self.make(kind, *parts) if len(parts) > 1 else parts[0] if parts else not decisive

    def negate(self, formula: Term) -> Term:
        return not formula if type(formula) is bool else self.make("NOT", formula)

    def ite(self, test: Term, then: Term, otherwise: Term) -> Term:
        if type(test) is bool or then is otherwise:
            return then if test is True else otherwise
        if type(then) is bool:
            return self.any([test, otherwise]) if then else self.all([self.negate(test), otherwise])
        if type(otherwise) is bool:
            return self.any([self.negate(test), then]) if otherwise else self.all([test, then])
        return self.make("ITE", test, then, otherwise)

    def equal(self, one: Any, other: Any) -> Term:
        return self.make("EQUAL", one, other)

    def is_possible(self, *formulas: Term) -> bool | None:
        """Whether the formulas can all hold, or `None` if the solver cannot tell."""
        return self.solve(lambda: True, *formulas)

    def solve(self, read: Callable[[], T], *formulas: Term) -> T | Literal[False] | None:
        """Like `is_possible`, but for a solution it gives the result of `read`, which may use `value_of`."""
        if (formula := self.all(formulas)) is False:
            return False
        term, seconds = self.literal(formula), self._seconds_left()
        self._solver.setOption("tlimit-per", str(max(1, int(seconds * 1000))))

        def work() -> T | Literal[False] | None:
            result = self._solver.checkSatAssuming(term)
            return read() if result.isSat() else False if result.isUnsat() else None

        try:
            return run_limited(work, seconds)
        except LimitError as error:
            self.gave_up = str(error)
            return None

    def value_of(self, term: Term) -> Term:
        """The term's value in the solution that was last found."""
        return self._solver.getValue(self.literal(term))
