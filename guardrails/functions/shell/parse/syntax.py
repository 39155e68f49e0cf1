"""Words, simple commands and scripts, as they are read from the text."""

import re
from collections.abc import Sequence

# The kinds of piece that a word is made of. Expansions keep the text as written.
BARE, QUOTED, EXPANSION, SPLIT_EXPANSION = range(4)
Piece = tuple[str, int]

_GLOB = re.compile(r"[*?(\[]")


class Word:
    """One word with its quotes removed. It is `unknown` if part of it is filled in only when the command runs."""

    __slots__ = ("pieces", "text", "unknown")

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        if len(pieces) == 1:
            self.text, kind = pieces[0]
            self.unknown = kind >= EXPANSION
        else:
            self.text = "".join([text for text, _ in pieces])
            self.unknown = any(kind >= EXPANSION for _, kind in pieces)

    @property
    def bare(self) -> str:
        """The text if none of it is quoted or expanded, as a keyword must be; otherwise empty."""
        return self.text if len(self.pieces) == 1 and self.pieces[0][1] == BARE else ""

    @property
    def splits(self) -> bool:
        """Whether it may turn into several words."""
        return self.unknown and any(kind == SPLIT_EXPANSION for _, kind in self.pieces)

    @property
    def has_known_file_name(self) -> bool:
        """Whether the last component of the path is known before the command runs, as in `"$VENV"/bin/python`."""
        certain = True
        for text, kind in self.pieces:
            if kind == SPLIT_EXPANSION and text not in ("$HOME", "${HOME}"):
                return False
            if kind >= EXPANSION:
                certain = False
            elif kind == BARE and _GLOB.search(text) and self.text != "[":
                return False
            elif "/" in text:
                certain = True
        return certain

    @property
    def source(self) -> str:
        """The text that a nested shell would parse.

        Substitutions have already run by then, so each becomes a variable.
        """
        if not self.unknown:
            return self.text
        return "".join(
            "${_}" if kind >= EXPANSION and ("(" in text or "`" in text or not text) else text
            for text, kind in self.pieces
        )

    def after(self, start: int) -> "Word":
        """The word without its first `start` characters."""
        pieces = []
        for text, kind in self.pieces:
            if start < len(text):
                pieces.append((text[start:], kind))
            start = max(0, start - len(text))
        return Word(pieces)


def literal(text: str) -> Word:
    return Word(((text, QUOTED),))


class Redirect:
    """A redirection. For a here-document or here-string, `target` is the input text."""

    __slots__ = ("descriptor", "op", "target")

    def __init__(self, descriptor: str, op: str, target: Word) -> None:
        self.descriptor = descriptor
        self.op = op
        self.target = target


class SimpleCommand:
    """A simple command, or the redirects that follow a compound one."""

    __slots__ = ("assignments", "redirects", "substitutions", "words")

    def __init__(self) -> None:
        self.assignments: list[Word] = []
        self.words: list[Word] = []
        self.redirects: list[Redirect] = []
        self.substitutions: list[Script] = []


class Script:
    """A parsed script. `outline` holds only its keywords, its operators and a placeholder for each of `parts`.

    The outline has no `!`, and has `;` for `&`. `omitted` holds those two, by their position in the outline.
    """

    __slots__ = ("omitted", "outline", "parts", "piped")

    def __init__(self) -> None:
        self.outline: list[str] = []
        self.omitted: dict[int, str] = {}
        self.parts: list[SimpleCommand] = []
        self.piped = False
