"""Values read from a file, with their source locations."""

import json
import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import Any

from guardrails.policy.problems import PolicyError, Problem

MAX_FILE_BYTES = 16 * 1024 * 1024


class Source:
    """The text of a file."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")

    @classmethod
    def read(cls, path: Path, name: str | None = None) -> "Source":
        name = name or str(path)
        try:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                raise PolicyError([Problem(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", name)])
            return cls(name, data.decode(json.detect_encoding(data)))
        except OSError as error:
            raise PolicyError([Problem(f"cannot read the file: {error.strerror}", name)]) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            problem = Problem(f"line {line} is not valid {error.encoding.upper()}", name, help="save the file as UTF-8")
            raise PolicyError([problem]) from None

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def problem(self, message: str, start: int, end: int, advice: str | None, severity: str = "error") -> Problem:
        number = bisect_right(self._line_starts, start)
        first = self._line_starts[number - 1]
        last = self._line_starts[number] - 1 if number < len(self._line_starts) else len(self.text)
        width = min(end, last) - start
        return Problem(message, self.name, number, start - first + 1, width, self.text[first:last], advice, severity)


class Located:
    """A YAML value. For a scalar, `text` is what was written, before it was read as a number or a bool."""

    __slots__ = ("children", "end", "key", "size", "source", "start", "style", "text", "value")

    def __init__(self, source: Source, start: int, end: int, value: Any, text: str = "", style: str = "") -> None:
        self.source = source
        self.start = start
        self.end = end
        self.value = value
        self.text = text
        self.style = style
        self.children: dict[Any, Located] = {}
        self.key: Located | None = None
        self.size = 1 + len(text) // 100

    def at(self, *steps: Any) -> "Located":
        """Return the value at a path, or its nearest ancestor that exists."""
        found = self
        for step in steps:
            found = found.children.get(step, found)
        return found

    def items(self) -> list["Located"]:
        """Return the entries of a list, or a single value as a list of one."""
        return list(self.children.values()) if isinstance(self.value, list) else [self]

    def problem(self, message: str, advice: str | None = None, severity: str = "error") -> Problem:
        return self.source.problem(message, self.start, self.end, advice, severity)

    def key_problem(self, message: str, advice: str | None = None, severity: str = "error") -> Problem:
        return (self.key or self).problem(message, advice, severity)

    def problem_inside(
        self, message: str, start: int, end: int, advice: str | None, severity: str = "error"
    ) -> Problem:
        """A problem with the characters from `start` to `end` of a scalar's text."""
        first = self._offset(start)
        return self.source.problem(message, first, max(self._offset(end - 1), first) + 1, advice, severity)

    def _offset(self, index: int) -> int:
        """Map an index in the scalar's text to an offset in the file.

        Quoting, folding and indentation add and change characters, but the visible ones stay in order.
        """
        raw = self.source.text
        at = raw.find("\n", self.start) if self.style in ("|", ">") else self.start - (not self.style)
        for character in self.text[: index + 1]:
            if not character.isspace() and (found := raw.find(character, at + 1, self.end)) >= 0:
                at = found
        return max(at, self.start)
