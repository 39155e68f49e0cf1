"""Values read from a file, with their source locations."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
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
    def _lines(self) -> tuple[list[str], list[int]]:
        """Each line, and where it starts. Problems share these strings, since one line may be a whole file."""
        lines = self.text.split("\n")
        return lines, list(accumulate((len(line) + 1 for line in lines[:-1]), initial=0))

    def problem(self, message: str, start: int, end: int, advice: str | None, severity: str = "error") -> Problem:
        lines, starts = self._lines
        number = bisect_right(starts, start)
        line, column = lines[number - 1], start - starts[number - 1]
        return Problem(
            message, self.name, number, column + 1, min(end - start, len(line) - column), line, advice, severity
        )


class Located:
    """A YAML value. For a scalar, `text` is what was written, before it was read as a number or a bool."""

    __slots__ = ("_offsets", "children", "end", "key", "source", "start", "style", "text", "value")

    def __init__(self, source: Source, start: int, end: int, value: Any, text: str = "", style: str = "") -> None:
        self.source = source
        self.start = start
        self.end = end
        self.value = value
        self.text = text
        self.style = style
        self.children: dict[Any, Located] = {}
        self.key: Located | None = None
        self._offsets: list[int] | None = None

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
        offsets = self._offsets = self._offsets or list(self._file_offsets())
        first, last = (max(offsets[min(count, len(self.text))], self.start) for count in (start + 1, end))
        return self.source.problem(message, first, max(first, last) + 1, advice, severity)

    def _file_offsets(self) -> Iterator[int]:
        """Yield the offset in the file that is reached after each number of the scalar's characters, from 0.

        Quoting, folding and indentation add and change characters, but the visible ones stay in order.
        """
        raw = self.source.text
        at = raw.find("\n", self.start) if self.style in ("|", ">") else self.start - (not self.style)
        yield at
        for character in self.text:
            if not character.isspace() and (found := raw.find(character, at + 1, self.end)) >= 0:
                at = found
            yield at
