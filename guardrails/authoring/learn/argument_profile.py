"""Summarising the logged values of one argument as a CEL condition."""

import math
import posixpath
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from guardrails.authoring.scaffold.rule_text import literal

MAX_CHOICES = 5
MAX_ALLOWLIST = 12
"""The most domains or folders that one condition lists."""
MIN_SAMPLES_PER_CHOICE = 3
MAX_CHOICE_LENGTH = 60
_HOST = r"[a-z0-9-]+(?:\.[a-z0-9-]+)+"
_EMAIL = re.compile(rf"[\w.+-]+@({_HOST})", re.ASCII | re.IGNORECASE)
_FIELD = re.compile(r"(?!(?:in|true|false|null)$)[A-Za-z_]\w*", re.ASCII)
_IDENTIFIER = re.compile(r"(?:^|_)[iI][dD]$|[a-z]I[dD]$")


class Limit(NamedTuple):
    condition: str
    counterexample: Any
    """An example value that fails the condition."""


class ArgumentProfile:
    """A summary of one argument's values. It uses constant memory however many values it sees."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.present = 0
        self._seen = 0
        self._kinds: set[type] = set()
        self._low, self._high = math.inf, -math.inf
        self._sets: dict[str, set[str]] = {"emails": set(), "urls": set(), "paths": set(), "choices": set()}
        """Candidate allowlists, by kind. Each is dropped at the first value that does not fit it."""

    def add(self, value: Any) -> None:
        self.present += 1
        if value is None:
            return
        self._seen += 1
        self._kinds.add(float if type(value) is int else type(value))
        if type(value) in (int, float):
            if not abs(value) < 2**53:
                self._kinds.add(object)
            self._low, self._high = min(self._low, value), max(self._high, value)
        for kind in list(self._sets):
            items = value if type(value) is list and kind == "emails" else [value]
            found = {_READERS[kind](item) if type(item) is str else "" for item in items}
            self._sets[kind] |= found
            if "" in found or len(self._sets[kind]) > (MAX_CHOICES if kind == "choices" else MAX_ALLOWLIST):
                del self._sets[kind]

    def limit(self, calls: int) -> Limit | None:
        """A condition that all the values meet, if there is one. `calls` is the tool's total number of calls."""
        is_field = _FIELD.fullmatch(self.name)
        value = f"args.{self.name}" if is_field else f"args[{literal(self.name)}]"
        limit = self._limit(value)
        absent = [f"!has({value})" if is_field else f"!({literal(self.name)} in args)"] * (self._seen < calls)
        absent += [f"{value} == null"] * (self._seen < self.present)
        if limit and absent:
            return limit._replace(condition=f"({' || '.join([*absent, limit.condition])})")
        return limit

    def _limit(self, value: str) -> Limit | None:
        if self._kinds == {float} and not _IDENTIFIER.search(self.name):
            return Limit(f"{value} >= {min(self._low, 0)!r} && {value} <= {self._high!r}", math.floor(self._high) + 1)
        found = {kind: f"[{', '.join(map(literal, sorted(items)))}]" for kind, items in self._sets.items() if items}
        if "emails" in found:
            address = "someone@elsewhere.invalid"
            condition = f"emails({value}).all(each, each.domain in {found['emails']})"
            return Limit(condition, [address] if list in self._kinds else address)
        if "urls" in found:
            return Limit(f"url({value}).inDomain({found['urls']})", "https://elsewhere.invalid/")
        if "paths" in found:
            roots = self._sets["paths"]
            outermost = [root for root in sorted(roots) if not any(root.startswith(f"{each}/") for each in roots)]
            return Limit(f"path({value}).within([{', '.join(map(literal, outermost))}])", "/")
        if "choices" in found and self._seen >= MIN_SAMPLES_PER_CHOICE * len(self._sets["choices"]):
            return Limit(f"{value} in {found['choices']}", max(self._sets["choices"], key=len) + "-other")
        return None


def _domain_of_email(text: str) -> str:
    match = _EMAIL.fullmatch(text)
    return match[1].lower() if match else ""


def _domain_of_url(text: str) -> str:
    try:
        parts = urlsplit(text)
    except ValueError:
        return ""
    host = parts.hostname or ""
    return host if parts.scheme in ("http", "https") and re.fullmatch(_HOST, host) else ""


def _folder(text: str) -> str:
    """The folder of an absolute path, cut to its first two levels."""
    folder = posixpath.dirname(posixpath.normpath(text)) if text.startswith("/") and text.isprintable() else ""
    return "/".join(folder.split("/")[:3]).rstrip("/")


_READERS: dict[str, Callable[[str], str]] = {
    "emails": _domain_of_email,
    "urls": _domain_of_url,
    "paths": _folder,
    "choices": lambda text: text if len(text) <= MAX_CHOICE_LENGTH else "",
}
