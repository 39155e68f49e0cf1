"""Which tools a rule applies to."""

import re
from fnmatch import fnmatchcase
from typing import Any

from guardrails.policy.problems import PolicyError
from guardrails.policy.source.includes import VAR_REFERENCE, var_named
from guardrails.policy.source.located import Located

_GLOB = re.compile(r"[*?\[]")
_NAME_MISTAKES = {
    r",": ("a tool name has no comma", "write a list: `[a, b]`"),
    r"\|": ("a tool name is not a regular expression", "write a list: `[a, b]`"),
    r"(^|[_-])\.\*$|\.\+$|^\^|\$$": ("a tool name is not a regular expression", "write a glob: `name*`"),
    r"[()]": ("a tool name has no brackets", "write the name alone"),
    r"[{}]|^\$?vars\.": ("a var must be the whole entry", "write `${vars.name}`"),
    r"^!": ("a tool name cannot be negated", "use `except_tool`"),
    r"[\u201c\u201d\u2018\u2019]": ("these are curly quotes", "type straight ones, or none"),
    r"^$|\s|[\u200b-\u200f\u2060\ufeff]": (
        "a tool name has no spaces",
        "write a list for several; `?` matches a space",
    ),
}
_INVALID_NAME = re.compile("|".join(_NAME_MISTAKES))


class ToolPatterns:
    """Names and globs, each with the place where it was written."""

    def __init__(self) -> None:
        self.names: dict[str, Located] = {}
        self.globs: dict[str, Located] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.names or any(fnmatchcase(name, glob) for glob in self.globs)


def read_patterns(place: Located, variables: dict[str, Any]) -> ToolPatterns:
    patterns = ToolPatterns()
    for entry in place.items():
        for pattern in _expand(entry, variables):
            if _INVALID_NAME.search(pattern):
                message, advice = next(words for shape, words in _NAME_MISTAKES.items() if re.search(shape, pattern))
                raise PolicyError([entry.problem(f"{message}: `{pattern}`", advice)])
            (patterns.globs if _GLOB.search(pattern) else patterns.names)[pattern] = entry
    return patterns


def _expand(entry: Located, variables: dict[str, Any]) -> list[str]:
    reference = VAR_REFERENCE.fullmatch(entry.text)
    if reference is None:
        return [entry.text]
    try:
        value = var_named(reference[1], variables)
    except LookupError as error:
        raise PolicyError([entry.problem(*error.args)]) from None
    # A map contributes its keys, so that one var can both select tools and hold settings for each.
    names = list(value) if isinstance(value, list | dict) else [value]
    if not all(isinstance(name, str) for name in names):
        raise PolicyError([entry.problem(f"`vars.{reference[1]}` must be a tool name, or a list of them")])
    return names
