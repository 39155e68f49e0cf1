"""File paths, compared after `..` and symbolic links are resolved."""

import errno
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from guardrails.functions.glob import Globs, checked_patterns, composed, has_wildcard, names_match, one_or_many

MAX_LENGTH = 4_096
MAX_LINKS = 40
_LONGEST_NAME = 255

_ALTERNATIVES = re.compile(r"\{[^{},]*+,[^{}]*+\}")

Names = tuple[str, ...]


class _Split(NamedTuple):
    """Path patterns, sorted by how they are matched."""

    last_name: Globs
    anywhere: list[tuple[frozenset[str], Names]]  # those that start with `**`, each with the names that it needs
    anchored: list[tuple[str, Names]]  # the fixed leading folder, and the components to match below it


class Resolver:
    """Resolves paths. It caches file system lookups and the home folder, so it must not outlive one event."""

    def __init__(self) -> None:
        self._resolved: dict[str, Names] = {}
        self._links: dict[str, str | None] = {}  # a link's target, "" for any other file, and None if it is missing
        self._anchors: dict[tuple[str, str, bool], Names] = {}

    def resolve(self, path: str) -> Names:
        if path not in self._resolved:
            self._resolved[path] = _resolve(path, self._links)
        return self._resolved[path]

    def anchor(self, start: str, base: str, ignore_case: bool) -> Names:
        """Resolve a root, or the fixed part of a pattern."""
        key = start, base, ignore_case
        if key not in self._anchors:
            if start.startswith("~/") and os.name != "nt":
                names = _resolve(start[2:], self._links, self.anchor("~", "", False))
            else:
                names = self.resolve(start if start[:1] == "/" else os.path.join(base, os.path.expanduser(start)))
            self._anchors[key] = _lower(names) if ignore_case else names
        return self._anchors[key]


class ParsedPath:
    """A path from a tool's arguments."""

    __slots__ = ("_base", "_joined", "_resolve", "_resolver", "_text")

    def __init__(self, text: str, base: str | None, resolver: Resolver) -> None:
        self._text = text
        self._base = base
        self._joined = text if text[:1] == "/" else os.path.join(base or "", text)
        self._resolver = resolver
        self._resolve = resolver.resolve

    def within(self, roots: str | Sequence[str]) -> bool:
        """Whether the path is one of `roots` or is inside one.

        With no base, a relative path is tried from each root.
        """
        inside = normalized_inside = False
        for root in one_or_many(roots, "a root"):
            if not root:
                raise ValueError("a root is empty")
            root = _expanded(root, "a root")
            top = self._resolve(root)
            path = self._joined if self._base else os.path.join(root, self._text)
            inside |= self._resolve(path)[: len(top)] == top
            if ".." in self._text:
                path = os.path.normpath(os.path.join(os.path.abspath(self._base or root), self._text))
            normalized_inside |= self._resolve(path)[: len(top)] == top
            if inside and normalized_inside:
                break
        if inside and not normalized_inside:
            raise ValueError("the path has `..` after a symbolic link, which programs resolve differently")
        if (trimmed := self._trimmed()) and trimmed.within(roots) != inside:
            raise ValueError("the path starts or ends with a space, which some programs remove")
        return inside

    def holds(self, paths: str | Sequence[str]) -> bool:
        """Whether one of `paths` is this path or is inside it."""
        top = self._resolve(self._joined)
        return any(self._resolve(_expanded(path, "a path"))[: len(top)] == top for path in one_or_many(paths, "a path"))

    def may_be_within(self, roots: str | Sequence[str]) -> bool:
        """Like `within`, but for deny lists, as `may_be` is."""
        return any(names[: len(top)] == top for top in self._anchors(roots) for names in self._spellings())

    def may_hold(self, paths: str | Sequence[str]) -> bool:
        """Like `holds`, but for deny lists."""
        return any(names[: len(top)] == top for names in self._anchors(paths) for top in self._spellings())

    def _anchors(self, paths: str | Sequence[str]) -> list[Names]:
        return [self._resolver.anchor(_expanded(path, "a path"), "", True) for path in one_or_many(paths, "a path")]

    def _spellings(self) -> set[Names]:
        path = self._joined
        spellings = {_lower(self._resolve(path)), _lower(filter(None, os.path.abspath(path).split(os.sep)))}
        return spellings | trimmed._spellings() if (trimmed := self._trimmed()) else spellings

    def glob(self, patterns: "PathPatterns") -> bool:
        """Whether the resolved path matches a pattern. A pattern with no slash matches only the last component."""
        names = self._resolve(self._joined)
        return self._matches(names, patterns, ignore_case=False)

    def may_be(self, patterns: "PathPatterns") -> bool:
        """Like `glob`, but for deny lists: case is ignored, and a symbolic link also matches by its own name."""
        return any(self._matches(names, patterns, ignore_case=True) for names in self._spellings())

    def _trimmed(self) -> "ParsedPath | None":
        text = self._text.strip()
        return None if text == self._text else ParsedPath(os.path.expanduser(text), self._base, self._resolver)

    def _matches(self, names: Names, patterns: "PathPatterns", ignore_case: bool) -> bool:
        last_name, anywhere, anchored = patterns.lower_case if ignore_case else patterns.as_written
        if names and last_name.match(names[-1]):
            return True
        for needed, rest in anywhere:
            if needed.issubset(names) and names_match(names, rest):
                return True
        anchor, base = self._resolver.anchor, self._base or ""
        for start, rest in anchored:
            top = anchor(start, base, ignore_case)
            if names[: len(top)] == top and names_match(names[len(top) :], rest):
                return True
        return False


class PathPatterns:
    """A list of patterns, split when it is first used."""

    def __init__(self, patterns: str | Sequence[str]) -> None:
        self._patterns = tuple(checked_patterns(patterns))

    @cached_property
    def as_written(self) -> _Split:
        return _split_patterns(self._patterns, ignore_case=False)

    @cached_property
    def lower_case(self) -> _Split:
        return _split_patterns(self._patterns, ignore_case=True)


def parse_path(text: str, base: str | None = None, resolver: Resolver | None = None) -> ParsedPath:
    """Parse a path. `base` is the folder that a relative path starts from."""
    if text[:6].lower() == "file:/":
        raise ValueError("the path is a `file:` URL")
    if base == "":
        raise ValueError("the base folder is empty")
    base = None if base is None else _expanded(base, "the base folder")
    return ParsedPath(_expanded(text, "the path"), base, resolver or Resolver())


def _lower(names: Iterable[str]) -> Names:
    joined = "/".join(names)
    return tuple(composed(joined.lower()).split("/")) if joined else ()


@lru_cache(maxsize=256)
def _split_patterns(patterns: tuple[str, ...], ignore_case: bool) -> _Split:
    last_names, anywhere, anchored = [], [], []
    for pattern in patterns:
        if _ALTERNATIVES.search(pattern):
            raise ValueError("a pattern has `{a,b}`; give a list of patterns instead")
        if "/" not in _expanded(pattern, "a pattern") and pattern != "**":
            last_names.append(pattern.lower() if ignore_case else pattern)
            continue
        parts = (pattern + "**" if pattern.endswith("/") else pattern).split("/")
        fixed = next((index for index, part in enumerate(parts) if has_wildcard(part)), len(parts))
        rest = (_lower if ignore_case else tuple)(filter(None, parts[fixed:]))
        if parts[0] == "**":
            anywhere.append((frozenset(part for part in rest if not has_wildcard(part)), rest))
        else:
            anchored.append(("/".join([*parts[:fixed], ""]), rest))
    return _Split(Globs(last_names), anywhere, anchored)


def _expanded(text: str, what: str) -> str:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"{what} is longer than {MAX_LENGTH:,} characters")
    if "\0" in text:
        raise ValueError(f"{what} has a NUL character")
    try:
        if not text.isascii():
            os.fsencode(text)
    except UnicodeError:
        raise ValueError(f"{what} has a character that no file name can hold") from None
    return os.path.expanduser(text) if text[:1] == "~" else text


def _resolve(path: str, known_links: dict[str, str | None], below: Names | None = None) -> Names:
    """Resolve a path, which starts from the resolved folder `below` if that is given.

    Unlike `os.path.realpath`, this fails on a link loop and does no lookups below a missing name.
    """
    if os.name == "nt":
        return tuple(filter(None, os.path.normcase(os.path.realpath(path)).split(os.sep)))
    try:
        pending = (path if below is not None or path.startswith("/") else f"{os.getcwd()}/{path}").split("/")[::-1]
    except OSError:
        raise ValueError("the path is relative, and the working directory no longer exists") from None
    names = list(below or ())
    missing = links = 0  # `missing` is the number of trailing components that do not exist
    while pending:
        name = pending.pop()
        if name == "..":
            del names[-1:]
            missing = max(0, missing - 1)
        elif name not in ("", "."):
            names.append(name)
            if missing:
                missing += 1
                continue
            reached = "/" + "/".join(names)
            if reached not in known_links:
                known_links[reached] = _link_target(reached, name)
            if not (target := known_links[reached]):
                missing = int(target is None)
                continue
            links += 1
            if links > MAX_LINKS:
                raise ValueError(f"the path goes through more than {MAX_LINKS} symbolic links")
            del names[0 if target.startswith("/") else -1 :]
            pending += target.split("/")[::-1]
    return tuple(names)


def _link_target(path: str, name: str) -> str | None:
    try:
        return os.readlink(path)
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG and len(os.fsencode(name)) <= _LONGEST_NAME:
            raise ValueError("the path is too long to resolve") from None
        return "" if error.errno == errno.EINVAL else None
