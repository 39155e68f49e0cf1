"""CEL's standard library, plus the common extensions from Google's runtimes and Kubernetes."""

from guardrails.cel.library import (
    conversions,
    formatting,
    lists,
    math,
    network,
    operators,
    optionals,
    regex,
    strings,
    times,
)
from guardrails.cel.overloads import Library

_PARTS = (operators, conversions, strings, formatting, lists, math, times, optionals, regex, network)
STANDARD = Library(*(part.library for part in _PARTS))
