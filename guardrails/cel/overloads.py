"""The table of functions. The checker reads its signatures, and compiled code calls its implementations."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product, zip_longest
from typing import Any, NamedTuple, TypeVar

from guardrails.cel.check.types import Type, parse_type
from guardrails.cel.runtime.frame import Frame
from guardrails.cel.runtime.values import NUMBERS
from guardrails.cel.syntax.nodes import Call, Ident, Node

_Implementation = TypeVar("_Implementation", bound=Callable[..., Any])


class Overload(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type
    run: Callable[..., Any]
    takes_frame: bool = False
    variadic: bool = False
    """Whether the last parameter may be given any number of times, or not at all."""
    takes_objects: bool = False
    """Whether it receives the application's objects unchanged, instead of converted to CEL values."""
    pure: bool = True
    """Whether constant arguments always give the same result."""
    validators: Mapping[int, Callable[[Any], object]] = {}
    """Checks for constant arguments, by position. Each raises `CelError` for a value that could never work."""

    def parameters_for(self, count: int) -> tuple[Type, ...] | None:
        if self.variadic and count >= len(self.parameters) - 1:
            return (self.parameters + self.parameters[-1:] * count)[:count]
        return self.parameters if count == len(self.parameters) else None

    def accepts(self, kinds: Sequence[str], any_number: bool = False) -> bool:
        parameters = self.parameters_for(len(kinds))
        return parameters is not None and all(
            wanted.kind == kind
            or "dyn" in (wanted.kind, kind)
            or wanted.kind.isupper()
            or (any_number and wanted.kind in NUMBERS and kind in NUMBERS)
            for wanted, kind in zip(parameters, kinds, strict=True)
        )


class Prepared:
    """The `run` of a function whose second argument, such as a pattern or a list of domains, is costly to read.

    `prepare(frame, argument)` reads it, and `apply(frame, subject, prepared, ...)` gives the result.
    """

    def __init__(self, prepare: Callable[[Frame, Any], Any], apply: Callable[..., Any]) -> None:
        self._prepare, self._apply = prepare, apply

    def __call__(self, frame: Frame, subject: Any, argument: Any, *others: Any) -> Any:
        return self._apply(frame, subject, self._prepare(frame, argument), *others)

    def for_constants(self) -> Callable[..., Any]:
        """The `run` for one call whose argument is a constant, or part of one. Each is prepared when first needed."""
        prepare, apply = self._prepare, self._apply
        prepared: dict[int, tuple[Any, Any]] = {}

        def run(frame: Frame, subject: Any, argument: Any, *others: Any) -> Any:
            if (found := prepared.get(id(argument))) is None:
                # The argument is kept alive, so that its id is not reused.
                found = prepared[id(argument)] = prepare(Frame(), argument), argument
            return apply(frame, subject, found[0], *others) if others else apply(frame, subject, found[0])

        return run


class Library:
    """Overloads by name: `size` is a function, `.size` a method and `_+_` an operator."""

    def __init__(self, *bases: "Library") -> None:
        self.overloads: dict[str, list[Overload]] = {}
        self._matching: dict[tuple[str, tuple[str, ...], bool], list[Overload]] = {}
        for base in bases:
            for name, overloads in base.overloads.items():
                self.overloads.setdefault(name, []).extend(overloads)

    def add(self, signature: str, run: Callable[..., Any], **traits: Any) -> None:
        """Register `run` under a signature such as `.indexOf(string, string) -> int`.

        `a|b`, in the name or in a parameter, adds one overload for each alternative.
        """
        head, result = signature.split(" -> ")
        names, inside = head.removesuffix(")").split("(")
        choices = [map(parse_type, parameter.split("|")) for parameter in inside.split(", ") if parameter]
        overloads = [Overload(each, parse_type(result), run, **traits) for each in product(*choices)]
        for name in names.split("|"):
            self.overloads.setdefault(name, []).extend(overloads)

    def define(self, *signatures: str, **traits: Any) -> Callable[[_Implementation], _Implementation]:
        """`add` as a decorator."""

        def decorate(run: _Implementation) -> _Implementation:
            for signature in signatures:
                self.add(signature, run, **traits)
            return run

        return decorate

    def matching(self, name: str, kinds: tuple[str, ...], any_number: bool) -> list[Overload]:
        key = name, kinds, any_number
        if key not in self._matching:
            self._matching[key] = [each for each in self.overloads[name] if each.accepts(kinds, any_number)]
        return self._matching[key]

    def resolve(self, call: Call) -> tuple[str, Sequence[Node]]:
        """Return a call's function name and arguments. `math.abs(x)` parses as a method call but is a function."""
        is_method = call.name[0] == "."
        if is_method and isinstance(first := call.children[0], Ident) and first.name + call.name in self.overloads:
            return first.name + call.name, call.children[1:]
        return call.name, call.children


def display_name(name: str) -> str:
    """`+` for `_+_`, and `size` for `.size`."""
    return name.lstrip(".") if name.lstrip(".")[0].isalpha() else name.replace("_", "")


def describe_mismatch(name: str, kinds: Sequence[str], labels: Sequence[str | None]) -> str:
    words = {"null_type": "null", "optional_type": "optional"}
    operands = [
        f"{words.get(kind, kind)} ({label})" if label else words.get(kind, kind)
        for kind, label in zip_longest(kinds, labels)
    ]
    return f"cannot apply `{display_name(name)}` to {' and '.join(operands) or 'no arguments'}"
