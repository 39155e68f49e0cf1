"""Reads one word as bash does: quotes, escapes, expansions and the substitutions inside them."""

import re
from abc import ABC, abstractmethod
from itertools import accumulate
from typing import Self

from guardrails.functions.shell.limits import check_depth
from guardrails.functions.shell.parse.syntax import BARE, EXPANSION, QUOTED, SPLIT_EXPANSION, Piece, Script, Word

ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*+)(?:\[.*\])?\+?=", re.DOTALL)
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*+)?")

_BARE = re.compile(r"""(?:[^ \t\n|&;()<>'"\\$`]++|\\\n)++""")
_SUBSCRIPTED = re.compile(r"(?:[A-Za-z_](?:[A-Za-z0-9_]|\\\n)*+)\[")
_PLAIN_IN_QUOTES = re.compile(r'[^"\\$`]++')
_PLAIN_IN_BRACKETS = re.compile(r"""[^][(){}<>'"\\$`]*+""")
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*+|[0-9@*#?$!-]")
_ESCAPED_UNTIL = {quote: re.compile(rf"((?:[^\\{quote}]++|\\.)*+){quote}", re.DOTALL) for quote in "'`"}
_C_ESCAPE = re.compile(
    r"\\(?:([0-7]{1,3})|(x\{[0-9a-fA-F]*\}?|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8})|c(.)|(.))"
)
_C_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


class WordScanner(ABC):
    """A cursor over shell text. Each substitution that it reads is appended to `found`."""

    def __init__(self, text: str, depth: int) -> None:
        check_depth(depth)
        self.text = text
        self.at = 0
        self.depth = depth
        self.found: list[Script] = []
        self._not_arithmetic: set[int] = set()

    @abstractmethod
    def script(self, *, enclosed: bool = False) -> Script:
        """Read commands to the end of the text, or to the `)` that encloses them."""

    def word(self, *, may_assign: bool = False) -> Word | None:
        text = self.text
        pieces: list[Piece] = []
        if may_assign and (match := _SUBSCRIPTED.match(text, self.at)):
            self.at = match.end()
            self._skip_to("]")
            pieces += [(match[0].replace("\\\n", ""), BARE), (text[match.end() : self.at], EXPANSION)]
        while True:
            if match := _BARE.match(text, self.at):
                self.at = match.end()
                if bare := match[0].replace("\\\n", ""):
                    pieces.append((bare, BARE))
            start = self.at
            char = text[start : start + 1]
            if char in " \n\t;|&)":
                break
            if char == "'":
                pieces.append((self._single_quoted(), QUOTED))
            elif char == '"':
                self.at += 1
                pieces += self.double_quoted('"')
            elif char == "\\":
                pieces.append((text[start + 1 : start + 2] or "\\", QUOTED))
                self.at = min(start + 2, len(text))
            elif text.startswith("$'", start):
                pieces.append((self._c_quoted(), QUOTED))
            elif text.startswith('$"', start):
                self.at += 1
            elif char in "$`":
                pieces.append(self._expansion(SPLIT_EXPANSION))
            elif text.startswith(("<(", ">("), start):
                self._process_substitution()
                pieces.append((text[start : self.at], EXPANSION))
            elif char != "(" or not self._parenthesised(pieces):
                break
        return Word(pieces) if pieces else None

    def double_quoted(self, closer: str) -> list[Piece]:
        """Read to `closer`; a here-document has none, and runs to the end of the text."""
        text = self.text
        pieces: list[Piece] = [("", QUOTED)]
        while True:
            if match := _PLAIN_IN_QUOTES.match(text, self.at):
                pieces.append((match[0], QUOTED))
                self.at = match.end()
            char = text[self.at : self.at + 1]
            if char == closer:
                self.at += len(closer)
                return pieces[1:] or pieces
            if not char:
                raise ValueError("the command has an unclosed quote")
            if char in "$`":
                pieces.append(self._expansion(EXPANSION, closer))
            elif char == "\\" and (escaped := text[self.at + 1 : self.at + 2]) and escaped in "$`\\\n" + closer:
                pieces.append((escaped.strip("\n"), QUOTED))
                self.at += 2
            else:
                pieces.append((char, QUOTED))
                self.at += 1

    def arithmetic(self) -> bool:
        """Skip `((…))` and return true. If the brackets open two subshells instead, do not move."""
        start, found = self.at, len(self.found)
        if not self.text.startswith("((", start) or start in self._not_arithmetic:
            return False
        self.at += 2
        self._skip_to(")")
        if self.text.startswith(")", self.at):
            self.at += 1
            return True
        self._not_arithmetic.add(start)
        self.at = start
        del self.found[found:]
        return False

    def skip_blanks(self) -> None:
        match = _BLANKS.match(self.text, self.at)
        assert match
        self.at = match.end()

    def inner(self, text: str) -> Self:
        """Return a scanner for text that bash parses a second time. It shares this scanner's `found`."""
        scanner = type(self)(text, self.depth + 1)
        scanner.found = self.found
        return scanner

    def _single_quoted(self) -> str:
        start = self.at + 1
        self.at = self.text.find("'", start) + 1
        if not self.at:
            raise ValueError("the command has an unclosed quote")
        return self.text[start : self.at - 1]

    def _escaped_until(self, quote: str, start: int) -> str:
        match = _ESCAPED_UNTIL[quote].match(self.text, start)
        if not match:
            raise ValueError("the command has an unclosed quote")
        self.at = match.end()
        return match[1]

    def _c_quoted(self) -> str:
        return _C_ESCAPE.sub(_c_character, self._escaped_until("'", self.at + 2)).partition("\0")[0]

    def _expansion(self, kind: int, closer: str = "") -> Piece:
        text, start = self.text, self.at
        if text[start] == "`":
            body = re.sub(rf"\\([$`\\{closer}])|\\\n", r"\1", self._escaped_until("`", start + 1))
            self.found.append(self.inner(body).script())
            return text[start : self.at], kind
        self.at += 1
        char = text[self.at : self.at + 1]
        if char == "(":
            if not self.arithmetic():
                self._substitution()
        elif char in ("{", "["):
            if char == "{" and text.startswith((" ", "\t", "\n", "|", "(", "\\"), self.at + 1):
                raise ValueError("the command has a `${` that shells read differently")
            self.at += 1
            self._skip_to("}" if char == "{" else "]")
        elif match := _PARAMETER.match(text, self.at):
            self.at = match.end()
        elif text.startswith("\\\n", self.at):
            raise ValueError("the command has a line continuation inside an expansion")
        else:
            return "$", QUOTED
        written = text[start : self.at]
        return written, SPLIT_EXPANSION if written == "$@" or written.startswith("${@") or "[@]" in written else kind

    def _substitution(self) -> Script:
        self.at += 1
        self.depth += 1
        check_depth(self.depth)
        script = self.script(enclosed=True)
        self.depth -= 1
        self.found.append(script)
        return script

    def _process_substitution(self) -> None:
        fed = self.text[self.at] == ">"
        self.at += 1
        self._substitution().piped = fed

    def _parenthesised(self, pieces: list[Piece]) -> bool:
        """Add the array in `a=(…)` or the pattern in `@(…)` to the word, if that is what the bracket opens."""
        if not pieces or pieces[-1][1] != BARE:
            return False
        start, before = self.at, pieces[-1][0]
        if before[-1] == "=" and len(pieces) <= 3 and ASSIGNMENT.fullmatch(Word(pieces).text):
            pieces += self._array()
        elif before[-1] in "?*+@!" and not self.text.startswith("()", start):
            self.at += 1
            self._skip_to(")")
            pattern = self.text[start : self.at]
            pieces.append((pattern, SPLIT_EXPANSION if "$" in pattern or "`" in pattern else BARE))
        else:
            return False
        return True

    def _array(self) -> list[Piece]:
        self.at += 1
        self.depth += 1
        check_depth(self.depth)
        pieces: list[Piece] = []
        while True:
            self.skip_blanks()
            if item := self.word():
                pieces += [(" ", QUOTED), *item.pieces]
                continue
            char = self.text[self.at : self.at + 1]
            self.at += 1
            if char == ")":
                self.depth -= 1
                return [("(", QUOTED), *pieces[1:], (")", QUOTED)]
            if char != "\n":
                raise ValueError("the command has an unclosed array")

    def _skip_to(self, closer: str) -> None:
        """Skip the inside of an expansion, a subscript or a pattern, collecting its substitutions."""
        text = self.text
        opener = {")": "(", "]": "["}.get(closer)
        self.depth += 1
        check_depth(self.depth)
        unclosed = 1
        while unclosed:
            match = _PLAIN_IN_BRACKETS.match(text, self.at)
            assert match
            self.at = match.end()
            char = text[self.at : self.at + 1]
            if not char:
                raise ValueError(f"the command lacks a closing `{closer}`")
            if char == "'" or text.startswith("$'", self.at):
                quoted = self._single_quoted() if char == "'" else self._c_quoted()
                # Here single quotes escape the closing bracket, but do not always prevent a substitution.
                if "$(" in quoted or "`" in quoted:
                    self.inner(quoted).double_quoted("")
            elif char == '"':
                self.at += 1
                self.double_quoted('"')
            elif char in "$`":
                written, _ = self._expansion(EXPANSION)
                if closer == ")" and not _balanced(written):  # bash counts these brackets too
                    raise ValueError("the command has brackets that shells pair differently")
            elif text.startswith(("<(", ">("), self.at) and (closer == "}" or text[match.start() - 1] in "(|"):
                self._process_substitution()
            else:
                unclosed += (char == opener) - (char == closer)
                self.at = min(self.at + (2 if char == "\\" else 1), len(text))
        self.depth -= 1


def _balanced(text: str) -> bool:
    depths = list(accumulate((1 if bracket == "(" else -1 for bracket in re.findall("[()]", text)), initial=0))
    return min(depths) == depths[-1] == 0


def _c_character(match: re.Match[str]) -> str:
    octal, hexadecimal, control, letter = match.groups()
    if octal:
        return chr(int(octal, 8) & 0xFF)
    if hexadecimal:
        code = int(hexadecimal[1:].strip("{}") or "0", 16)
        if hexadecimal[0] == "x":
            return chr(code & 0xFF)
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            raise ValueError("the command has an escape that is not a character")
        return chr(code)
    return chr(ord(control) & 0x1F) if control else _C_LETTERS.get(letter, match[0])
