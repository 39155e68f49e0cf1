"""The names of the built-in kinds, and kinds that an application defines."""

import re
from collections.abc import Callable, Iterable, Iterator

from guardrails.errors import GuardrailsError

KINDS = ("secret", "card", "iban", "email", "phone", "ssn")
"""The built-in kinds that are on by default."""
BUILT_IN_KINDS = (*KINDS, "ip")

Finder = Callable[[str], Iterable[tuple[int, int]]]


class KindError(GuardrailsError, ValueError):
    """A kind is unknown, or cannot be used."""


class Kind:
    """A kind of the application's own, found by a pattern or by a function that gives each `(start, end)` in a text.

    A pattern given as text has RE2's syntax, and takes linear time. If it has a group named `value`, only that part is
    the finding.
    """

    def __init__(self, name: str, find: str | re.Pattern[str] | Finder) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name)):
            raise KindError(f"`{name}` cannot name a kind; use up to 40 lower-case letters, digits and underscores")
        if name in (*BUILT_IN_KINDS, "path"):  # the log writes `[REDACTED:path]`
            raise KindError(f"`{name}` is built in; give your kind another name")
        if not (isinstance(find, str | re.Pattern) or callable(find)):
            raise KindError(f"the kind `{name}` needs a pattern or a function")
        self.name = name
        self._find = find if callable(find) else _pattern_finder(name, find)

    def __repr__(self) -> str:
        return f"Kind({self.name!r})"

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        try:
            spans = [(int(start), int(end)) for start, end in self._find(text)]
        except Exception as error:
            # The error's own message could quote the text.
            raise KindError(f"the function of the kind `{self.name}` failed with {type(error).__name__}") from error
        for start, end in spans:
            if not 0 <= start <= end <= len(text):
                raise KindError(f"the function of the kind `{self.name}` gave a span outside the text")
            if start < end:
                yield start, end


def _pattern_finder(name: str, pattern: str | re.Pattern[str]) -> Finder:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        regex = re2.compile(pattern, options) if isinstance(pattern, str) else pattern
    except re2.error as error:
        raise KindError(f"the pattern of the kind `{name}` is not valid: {error.args[0].decode()}") from None
    group = regex.groupindex.get("value", 0)

    def find(text: str) -> Iterator[tuple[int, int]]:
        # RE2 refuses lone surrogates. Each becomes one `?`, so positions stay the same.
        matches = regex.finditer(text.encode(errors="replace").decode())
        return (match.span(group) for match in matches if match.start(group) >= 0)

    return find


def name_of(kind: str | Kind) -> str:
    return kind.name if isinstance(kind, Kind) else kind


def by_name(kinds: Iterable[Kind]) -> dict[str, Kind]:
    """Check the `kinds` option of a guard."""
    named: dict[str, Kind] = {}
    for kind in kinds if isinstance(kinds, Iterable) else [kinds]:
        if not isinstance(kind, Kind):
            raise KindError('`kinds` is a list of `guardrails.sensitive.Kind`: `[Kind("badge", r"B-\\d{6}")]`')
        if named.setdefault(kind.name, kind) is not kind:
            raise KindError(f"two kinds are named `{kind.name}`")
    return named
