"""CEL's standard library and the extensions that Google's runtimes and Kubernetes have made usual."""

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
