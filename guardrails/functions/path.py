"""File paths, compared after `..` and symbolic links are resolved."""

import errno
import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from guardrails.functions.glob import Globs, checked_patterns, composed, names_match, one_or_many

MAX_LENGTH = 4_096
MAX_LINKS = 40
_LONGEST_NAME = 255

_WILDCARD = re.compile(r"[*?\[]")
_ALTERNATIVES = re.compile(r"\{[^{},]*+,[^{}]*+\}")

Names = tuple[str, ...]
_Split = tuple[Globs, list[tuple[str | None, Names]]]


class ParsedPath:
    """A path from a tool's arguments. It caches file system lookups, so it must not outlive one event."""

    __slots__ = ("_base", "_resolved", "_text")

    def __init__(self, text: str, base: str | None) -> None:
        self._text = text
        self._base = base
        self._resolved: dict[str, Names] = {}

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
            path = os.path.join(self._base or root, self._text)
            inside |= self._resolve(path)[: len(top)] == top
            if ".." in self._text:
                path = os.path.normpath(os.path.join(os.path.abspath(self._base or root), self._text))
            normalized_inside |= self._resolve(path)[: len(top)] == top
        if inside and not normalized_inside:
            raise ValueError("the path has `..` after a symbolic link, which programs resolve differently")
        if (trimmed := self._trimmed()) and trimmed.within(roots) != inside:
            raise ValueError("the path starts or ends with a space, which some programs remove")
        return inside

    def holds(self, paths: str | Sequence[str]) -> bool:
        """Whether one of `paths` is this path or is inside it."""
        top = self._resolve(os.path.join(self._base or "", self._text))
        return any(self._resolve(_expanded(path, "a path"))[: len(top)] == top for path in one_or_many(paths, "a path"))

    def glob(self, patterns: "PathPatterns") -> bool:
        """Whether the resolved path matches a pattern. A pattern with no slash matches only the last component."""
        names = self._resolve(os.path.join(self._base or "", self._text))
        return self._matches(names, patterns, ignore_case=False)

    def may_be(self, patterns: "PathPatterns") -> bool:
        """Like `glob`, but for deny lists: case is ignored, and a symbolic link also matches by its own name."""
        path = os.path.join(self._base or "", self._text)
        spellings = {_lower(self._resolve(path)), _lower(filter(None, os.path.abspath(path).split(os.sep)))}
        if (trimmed := self._trimmed()) and trimmed.may_be(patterns):
            return True
        return any(self._matches(names, patterns, ignore_case=True) for names in spellings)

    def _trimmed(self) -> "ParsedPath | None":
        text = self._text.strip()
        return None if text == self._text else ParsedPath(os.path.expanduser(text), self._base)

    def _matches(self, names: Names, patterns: "PathPatterns", ignore_case: bool) -> bool:
        last_names, paths = patterns.lower_case if ignore_case else patterns.as_written
        if names and last_names.match(names[-1]):
            return True
        for start, rest in paths:
            top: Names = ()
            if start is not None:
                top = self._resolve(os.path.join(self._base or "", os.path.expanduser(start)))
                top = _lower(top) if ignore_case else top
            if names[: len(top)] == top and names_match(names[len(top) :], rest):
                return True
        return False

    def _resolve(self, path: str) -> Names:
        if path not in self._resolved:
            self._resolved[path] = _resolve(path)
        return self._resolved[path]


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


def parse_path(text: str, base: str | None = None) -> ParsedPath:
    """Parse a path. `base` is the folder that a relative path starts from."""
    if text[:6].lower() == "file:/":
        raise ValueError("the path is a `file:` URL")
    if base == "":
        raise ValueError("the base folder is empty")
    return ParsedPath(_expanded(text, "the path"), None if base is None else _expanded(base, "the base folder"))


def _lower(names: Iterable[str]) -> Names:
    return tuple([composed(name.lower()) for name in names])


@lru_cache(maxsize=256)
def _split_patterns(patterns: tuple[str, ...], ignore_case: bool) -> _Split:
    """The patterns for a last component; and for each other, its fixed leading folder and the components below it."""
    last_names, split = list[str](), []
    for pattern in patterns:
        if _ALTERNATIVES.search(pattern):
            raise ValueError("a pattern has `{a,b}`; give a list of patterns instead")
        start, rest = None, [pattern]
        if "/" in _expanded(pattern, "a pattern"):
            parts = (pattern + "**" if pattern.endswith("/") else pattern).split("/")
            fixed = next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
            start = None if parts[0] == "**" else "/".join([*parts[:fixed], ""])
            rest = [part for part in parts[fixed:] if part]
        components = _lower(rest) if ignore_case else tuple(rest)
        if start is None and rest[0] != "**":
            last_names += components
        else:
            split.append((start, components))
    return Globs(last_names), split


def _expanded(text: str, what: str) -> str:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"{what} is longer than {MAX_LENGTH:,} characters")
    if "\0" in text:
        raise ValueError(f"{what} has a NUL character")
    try:
        os.fsencode(text)
    except UnicodeError:
        raise ValueError(f"{what} has a character that no file name can hold") from None
    return os.path.expanduser(text)


def _resolve(path: str) -> Names:
    """Resolve a path. Unlike `os.path.realpath`, this fails on a link loop and does no lookups below a missing name."""
    if os.name == "nt":
        return tuple(filter(None, os.path.normcase(os.path.realpath(path)).split(os.sep)))
    try:
        pending = (path if path.startswith("/") else f"{os.getcwd()}/{path}").split("/")[::-1]
    except OSError:
        raise ValueError("the path is relative, and the working directory no longer exists") from None
    names: list[str] = []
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
            try:
                target = os.readlink("/" + "/".join(names))
            except OSError as error:
                if error.errno == errno.ENAMETOOLONG and len(os.fsencode(name)) <= _LONGEST_NAME:
                    raise ValueError("the path is too long to resolve") from None
                missing = int(error.errno != errno.EINVAL)
                continue
            links += 1
            if links > MAX_LINKS:
                raise ValueError(f"the path goes through more than {MAX_LINKS} symbolic links")
            del names[0 if target.startswith("/") else -1 :]
            pending += target.split("/")[::-1]
    return tuple(names)
