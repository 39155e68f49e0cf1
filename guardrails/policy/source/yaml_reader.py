"""Read YAML with the 1.2 core scalars. It uses parser events, so that nothing written is lost or guessed at."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import yaml

from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.source.located import Located, Source

MAX_NESTING = 64
TOO_DEEP = f"values are nested more than {MAX_NESTING} levels deep"
MAX_VALUES = 1_000_000
"""The maximum number of values in a file, with aliases expanded."""
_CHARACTERS_PER_VALUE = 20
"""A long text counts as several values, so that aliases cannot add much more text than a file may hold."""

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"([-+]?[0-9]{1,400})|(0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400})"
    r"|([-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)|([-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_NUMBER_READERS: list[Callable[[str], Any]] = [int, lambda t: int(t, 0), float, lambda t: float(t.replace(".", ""))]
_PASTE_MISTAKES = {
    r"(?m)^```": "this is a Markdown fence; remove it, and the one that closes it",
    r"(?m)(?<=:)\u00a0|^ *-? *\u00a0": "this is a no-break space; type an ordinary one",
}
_QUOTE_IT = "put the whole value in quotes, or write `|` and put it on the next line"


def read_yaml(source: Source) -> Located:
    """Read the single document in `source`. Raises `PolicyError`."""
    builder = _DocumentBuilder(source)
    try:
        for event in yaml.parse(source.text, Loader=yaml.CBaseLoader):
            builder.add_event(event)
    except yaml.MarkedYAMLError as error:
        builder.problems.append(_syntax_problem(source, error))
    except yaml.reader.ReaderError as error:
        at = len(source.text.encode()[: error.position].decode(errors="ignore"))
        builder.problems.append(source.problem(f"not valid YAML: {error.reason}", at, at + 1, None))
    documents = [document for document in builder.documents if document.value is not None]
    if len(documents) > 1:
        builder.problems.append(documents[1].problem("a file holds one document", "move this to a file of its own"))
    if builder.problems or not documents:
        raise PolicyError(builder.problems or [Problem("the file is empty", source.name)])
    return documents[0]


def _syntax_problem(source: Source, error: yaml.MarkedYAMLError) -> Problem:
    at = min(error.problem_mark.index if error.problem_mark else 0, len(source.text))
    problem = source.problem(f"not valid YAML: {error.problem} {error.context or ''}".strip(), at, at + 1, None)
    before = problem.source_line[: problem.column]
    if "\t" in before:
        return problem._replace(help="indent with spaces, not tabs")
    for pasted, advice in _PASTE_MISTAKES.items():
        if found := re.search(pasted, source.text[: at + 200]):
            return source.problem(problem.message, *found.span(), advice)
    return problem._replace(help=_QUOTE_IT if ": " in before else "check the indentation here and on the line above")


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    return _NUMBER_READERS[(number.lastindex or 1) - 1](text) if number else text


def depth_of(value: Any) -> int:
    """The levels of lists and maps that have something in them."""
    depth, level = 0, [value]
    while level := [inner for each in level for inner in _contents(each)]:
        depth += 1
    return depth


def _contents(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


class _Container(NamedTuple):
    """A list or a map that is being read."""

    node: Located
    anchor: str | None
    values_before: int
    pending_key: list[Located]
    """Holds a map's key until its value has been read."""


class _DocumentBuilder:
    def __init__(self, source: Source) -> None:
        self.documents: list[Located] = []
        self.problems: list[Problem] = []
        self._source = source
        self._open: list[_Container] = []
        self._anchors: dict[str, tuple[Located, int, int]] = {}
        """Each anchor's value, with its depth and its number of values."""
        self._values = 0

    def add_event(self, event: Any) -> None:
        kind, start, end = type(event), event.start_mark.index, event.end_mark.index
        if kind is yaml.ScalarEvent:
            text, style = event.value, event.style or ""
            node = Located(self._source, start, end, text if style else _plain_scalar(text), text, style)
            self._refuse_tag(event, node)
            self._count(size := 1 + len(text) // _CHARACTERS_PER_VALUE, 0, start, end)
            self._attach(node, event.anchor, size)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            node = Located(self._source, start, end, {} if kind is yaml.MappingStartEvent else [])
            self._refuse_tag(event, node)
            self._open.append(_Container(node, event.anchor, self._values, []))
            self._count(1, 0, start, end)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            node, anchor, values_before, _ = self._open.pop()
            node.end = end
            self._attach(node, anchor, self._values - values_before)
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                message = f"there is no anchor `&{event.anchor}` above"
                raise PolicyError([self._source.problem(message, start, end, _QUOTE_IT)])
            node, depth, size = self._anchors[event.anchor]
            self._count(size, depth, start, end)
            self._attach(node, None, size)

    def _count(self, values: int, depth: int, start: int, end: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            message = f"there are more than {MAX_VALUES:,} values, counting aliases in full"
        elif len(self._open) + depth > MAX_NESTING:
            message = TOO_DEEP
        else:
            return
        raise PolicyError([self._source.problem(message, start, end, None)])

    def _refuse_tag(self, event: Any, node: Located) -> None:
        if event.tag is not None:
            written = self._source.text[node.start : node.end].partition("\n")[0]
            advice = f"for a negation, use quotes or brackets: `({written})`"
            self.problems.append(node.problem("YAML reads a leading `!` as a tag, and drops it", advice))

    def _attach(self, node: Located, anchor: str | None, size: int) -> None:
        if anchor is not None:
            self._anchors[anchor] = node, depth_of(node.value), size
        if not self._open:
            self.documents.append(node)
            return
        parent, _, _, pending_key = self._open[-1]
        if type(parent.value) is list:
            parent.children[len(parent.value)] = node
            parent.value.append(node.value)
        elif pending_key:
            self._add_entry(parent, pending_key.pop(), node)
        else:
            pending_key.append(node)

    def _add_entry(self, parent: Located, key: Located, node: Located) -> None:
        if isinstance(key.value, list | dict):
            self.problems.append(key.problem("a key must be text", _QUOTE_IT))
        elif key.value == "<<" and not key.style:
            self.problems.append(key.problem("YAML 1.2 has no merge key", "write the keys out"))
        elif key.value in parent.children:
            first = parent.children[key.value].key_problem("").line
            self.problems.append(key.problem(f"`{key.text}` is given twice", f"it is also on line {first}"))
        else:
            node.key = node.key or key
            parent.children[key.value] = node
            parent.value[key.value] = node.value
