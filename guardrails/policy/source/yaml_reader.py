"""Read YAML with the 1.2 core scalars. It uses parser events, so that nothing written is lost or guessed at."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from guardrails.policy.problems import PolicyError, Problem
from guardrails.policy.source.located import Located, Source

MAX_NESTING = 64
MAX_VALUES = 1_000_000
"""The maximum number of values in a file, with aliases expanded."""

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


class _DocumentBuilder:
    def __init__(self, source: Source) -> None:
        self.documents: list[Located] = []
        self.problems: list[Problem] = []
        self._source = source
        self._open: list[tuple[Located, str | None]] = []
        self._anchors: dict[str, tuple[Located, int]] = {}
        self._pending_keys: list[Located | None] = []

    def add_event(self, event: Any) -> None:
        kind, start, end = type(event), event.start_mark.index, event.end_mark.index
        if kind is yaml.ScalarEvent:
            text, style = event.value, event.style or ""
            node = Located(self._source, start, end, text if style else _plain_scalar(text), text, style)
            self._refuse_tag(event, node)
            self._attach(node, event.anchor)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            node = Located(self._source, start, end, {} if kind is yaml.MappingStartEvent else [])
            self._refuse_tag(event, node)
            if len(self._open) == MAX_NESTING:
                raise PolicyError([node.problem(f"values are nested more than {MAX_NESTING} levels deep")])
            self._open.append((node, event.anchor))
            self._pending_keys.append(None)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            node, anchor = self._open.pop()
            self._pending_keys.pop()
            node.end = end
            self._attach(node, anchor)
        elif kind is yaml.AliasEvent:
            self._attach(self._aliased(event.anchor, start, end), None)

    def _refuse_tag(self, event: Any, node: Located) -> None:
        if event.tag is not None:
            written = self._source.text[node.start : node.end].partition("\n")[0]
            advice = f"for a negation, use quotes or brackets: `({written})`"
            self.problems.append(node.problem("YAML reads a leading `!` as a tag, and drops it", advice))

    def _aliased(self, anchor: str, start: int, end: int) -> Located:
        node, depth = self._anchors.get(anchor, (None, 0))
        if node is None:
            raise PolicyError([self._source.problem(f"there is no anchor `&{anchor}` above", start, end, _QUOTE_IT)])
        if depth + len(self._open) > MAX_NESTING:
            message = f"values are nested more than {MAX_NESTING} levels deep"
            raise PolicyError([self._source.problem(message, start, end, None)])
        return node

    def _attach(self, node: Located, anchor: str | None) -> None:
        if anchor is not None:
            self._anchors[anchor] = node, self._depth_of(node)
        if not self._open:
            self.documents.append(node)
            return
        parent = self._open[-1][0]
        parent.size += node.size
        if parent.size > MAX_VALUES:
            raise PolicyError([parent.problem(f"there are more than {MAX_VALUES:,} values, counting aliases in full")])
        key = self._pending_keys[-1]
        if type(parent.value) is list:
            parent.children[len(parent.value)] = node
            parent.value.append(node.value)
        elif key is None:
            self._pending_keys[-1] = node
        else:
            self._pending_keys[-1] = None
            self._add_entry(parent, key, node)

    def _depth_of(self, node: Located) -> int:
        depth, level = 0, {node}
        while level := {child for each in level for child in each.children.values()}:
            depth += 1
        return depth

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
