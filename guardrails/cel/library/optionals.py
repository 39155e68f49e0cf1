"""The optionals extension."""

from typing import Any

from guardrails.cel.errors import CelError
from guardrails.cel.overloads import Library
from guardrails.cel.runtime.values import NOTHING, Duration, Opaque, Optional

library = Library()


@library.define("optional.ofNonZeroValue(T) -> optional_type[T]")
def _of_non_zero(value: Any) -> Optional:
    is_zero = value == Duration(0) or value is NOTHING if isinstance(value, Opaque) else not value
    return NOTHING if is_zero else Optional(value)


@library.define(".value(optional_type[T]) -> T")
def _value(optional: Optional) -> Any:
    if optional is NOTHING:
        raise CelError("the optional is empty")
    return optional.value


library.add("optional.of(T) -> optional_type[T]", Optional)
library.add("optional.none() -> optional_type", lambda: NOTHING)
library.add(".hasValue(optional_type) -> bool", lambda optional: optional is not NOTHING)
# These two evaluate their argument lazily, so the compiler generates their code itself.
library.add(".orValue(optional_type[T], T) -> T", NotImplemented)
library.add(".or(optional_type[T], optional_type[T]) -> optional_type[T]", NotImplemented)
