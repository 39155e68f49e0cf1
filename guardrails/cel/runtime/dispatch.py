"""Choosing and running an overload: the general path, taken when no inline fast path applies."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from guardrails.cel.errors import CelError, Failure
from guardrails.cel.overloads import Overload, describe_mismatch, display_name
from guardrails.cel.runtime.decimals import DecimalFloat
from guardrails.cel.runtime.frame import CHARACTERS_PER_STEP, Frame
from guardrails.cel.runtime.interop import plain
from guardrails.cel.runtime.objects import for_key
from guardrails.cel.runtime.values import KINDS, NUMBERS, checked_int, checked_uint

_STEPS_PER_CALL = 8


class MismatchError(CelError):
    """Raised by a function's implementation when the kinds of its arguments are incompatible."""


def call_site(
    name: str, overloads: Sequence[Overload], labels: Sequence[str | None], in_loop: bool
) -> Callable[..., Any]:
    """The function `(frame, *arguments)` for one call in an expression. It returns a `Failure` and never raises."""
    chosen: dict[Any, Overload] = {}
    about = "".join(f" on {label}" for label in labels if label).replace("` on `", "` and `")
    is_index = name in ("_[_]", "_[?_]")
    takes_objects = all(overload.takes_objects for overload in overloads)

    def call(frame: Frame, *arguments: Any) -> Any:
        signature = type(arguments[0]) if len(arguments) == 1 else tuple(map(type, arguments))
        overload = chosen.get(signature)
        try:
            if overload is None:
                given = arguments
                if is_index:
                    arguments = (for_key(*arguments), arguments[1])
                arguments = tuple([_plain_cached(frame, each) if in_loop else plain(each, True) for each in arguments])
                if takes_objects and type(arguments[0]) is Failure and type(given[0]) is not Failure:
                    arguments = ({}, *arguments[1:])  # the function decides for itself whether it can read the object
                for argument in arguments:
                    if type(argument) is Failure:
                        return argument
                overload, arguments = _choose(overloads, arguments, frame.strict)
                if all(before is after for before, after in zip(given, arguments, strict=True)):
                    chosen[signature] = overload
                arguments = given if overload.takes_objects else arguments
            if in_loop:
                frame.spend(_STEPS_PER_CALL + _text_steps(arguments))
            result = overload.run(frame, *arguments) if overload.takes_frame else overload.run(*arguments)
            if in_loop and (type(result) is str or type(result) is bytes):
                frame.spend_on_text(len(result))  # a loop may keep every result in memory
            return result
        except MismatchError:
            return Failure(describe_mismatch(name, [KINDS[type(argument)] for argument in arguments], labels))
        except CelError as error:
            return Failure(f"`{display_name(name)}`{about}: {error}")
        except Exception as error:
            # Leave out the exception's message, which may quote the value.
            return Failure(f"`{display_name(name)}`{about} raised {type(error).__name__}")

    return call


def _plain_cached(frame: Frame, value: Any) -> Any:
    """`plain`, cached per frame: converting a tuple or a mapping copies it, which is too slow to repeat in a loop."""
    if type(value) in KINDS or not isinstance(value, Collection):
        return plain(value, True)
    if (id(value),) not in frame.memo:
        frame.memo[id(value),] = plain(value, True), value  # keep `value` alive so that its id is not reused
    return frame.memo[id(value),][0]


def _text_steps(arguments: Sequence[Any]) -> int:
    """The cost of scanning text arguments. Charged only in loops; elsewhere policy size times input size bounds it."""
    characters = 0
    for argument in arguments:
        if type(argument) is str or type(argument) is bytes:
            characters += len(argument)
    return characters // CHARACTERS_PER_STEP


def _choose(
    overloads: Sequence[Overload], arguments: tuple[Any, ...], strict: bool
) -> tuple[Overload, tuple[Any, ...]]:
    kinds = [KINDS[type(argument)] for argument in arguments]
    for overload in overloads:
        if overload.accepts(kinds):
            return overload, arguments
    matching = [overload for overload in overloads if strict and overload.accepts(kinds, any_number=True)]
    if not matching:
        raise MismatchError
    widest = "double" if "double" in kinds else "int"
    best = max(matching, key=lambda overload: sum(parameter.kind == widest for parameter in overload.parameters))
    wanted = best.parameters_for(len(arguments)) or ()
    return best, tuple(_as_number(each, parameter.kind) for each, parameter in zip(arguments, wanted, strict=True))


def _as_number(value: Any, kind: str) -> Any:
    if kind not in NUMBERS or KINDS[type(value)] == kind:
        return value
    if kind == "double":
        return DecimalFloat(value)
    if isinstance(value, float) and not value.is_integer():
        raise CelError("a whole number is needed")
    return checked_int(int(value)) if kind == "int" else checked_uint(int(value))
