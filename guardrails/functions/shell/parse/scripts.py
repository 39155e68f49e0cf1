"""Splits a script into its simple commands and an outline of the keywords and operators around them."""

import re

from guardrails.functions.shell.limits import MAX_PIPELINE, check_commands, check_depth
from guardrails.functions.shell.parse.grammar import COMMAND, FUNCTION, NO_COMMAND, REDIRECTS, syntax_error
from guardrails.functions.shell.parse.syntax import (
    BARE,
    EXPANSION,
    QUOTED,
    Redirect,
    Script,
    SimpleCommand,
    Word,
    literal,
)
from guardrails.functions.shell.parse.words import ASSIGNMENT, WordScanner

_OPERATOR = re.compile(r";;&|;;|;&|&&|\|\||\|&|&(?!>)|[;|\n()]")
_REDIRECT = re.compile(r"([0-9]{1,9}|\{[A-Za-z_]\w*+\})?(<<<|<<-|<<|<&|<>|>>|>&|>\||[<>](?!\())|(&>>?)")
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|while|until|for|select|do|done|case|esac|function|[{}]|\[\[)(?=[ \t\n;&|()<>]|\Z)"
    r"|!(?=[ \t\n(])"
)
_EMPTY_BRACKETS = re.compile(r"\([ \t]*\)")
_LINE = re.compile(r"([^\n]*+)\n?")
_JOINED_LINE = re.compile(r"((?:[^\\\n]++|\\.?)*+)\n?", re.DOTALL)
_CLOSERS = {"if": "fi", "while": "done", "until": "done", "for": "done", "select": "done", "case": "esac", "{": "}"}
_INSIDE = {"then": "fi", "elif": "fi", "else": "fi", "do": "done"}
_ENDS_A_COMMAND = frozenset({COMMAND, NO_COMMAND, REDIRECTS, "fi", "done", "esac", "}", ")"})


class ScriptScanner(WordScanner):
    def script(self, *, enclosed: bool = False) -> Script:
        found = self.found
        check_commands(len(found))
        script = _ScriptParser(self, enclosed).read()
        self.found = found
        return script


class _ScriptParser:
    """Parses one script: the whole text, or the inside of a substitution."""

    def __init__(self, scanner: WordScanner, enclosed: bool) -> None:
        self.scanner = scanner
        self.enclosed = enclosed
        self.script = Script()
        self.outline = self.script.outline
        self.unclosed: list[str] = []
        self.heredocs: list[tuple[Redirect, SimpleCommand]] = []
        self.had_heredoc = False
        self.stages = 0

    def read(self) -> Script:
        scanner, text = self.scanner, self.scanner.text
        while True:
            scanner.skip_blanks()
            if scanner.at >= len(text):
                if self.enclosed:
                    raise ValueError("the command lacks a closing `)`")
                break
            if match := _OPERATOR.match(text, scanner.at):
                if match[0] == ")" and self.enclosed and not self.unclosed:
                    scanner.at += 1
                    break
                self._operator(match[0])
            elif match := _KEYWORD.match(text, scanner.at):
                scanner.at = match.end()
                self._keyword(match[0])
            else:
                self._simple()
        if self.unclosed:
            raise ValueError(f"the command lacks a closing `{self.unclosed[-1]}`")
        if self.heredocs:
            raise ValueError("the command has an unclosed here-document")
        return self.script

    @property
    def _after_command(self) -> bool:
        return bool(self.outline) and self.outline[-1] in _ENDS_A_COMMAND

    def _part(self, placeholder: str) -> SimpleCommand:
        check_commands(len(self.script.parts) + 1)
        if self.outline[-1:] == [FUNCTION] and placeholder != NO_COMMAND:
            raise syntax_error("()")
        part = SimpleCommand()
        self.script.parts.append(part)
        self.outline.append(placeholder)
        self.scanner.found = part.substitutions
        return part

    def _open(self, closer: str) -> None:
        self.unclosed.append(closer)
        check_depth(len(self.unclosed))

    def _close(self, closer: str) -> None:
        if not self.unclosed or self.unclosed.pop() != closer or not self._may_close(closer):
            raise syntax_error(closer)
        self.outline.append(closer)

    def _may_close(self, closer: str) -> bool:
        """Whether `closer` is valid here.

        Checked early, since tree-sitter takes quadratic time to recover from this error.
        """
        return self._after_command or self.outline[-1] == ";" or closer == "esac"

    def _operator(self, op: str) -> None:
        scanner = self.scanner
        if op == ";" and self.enclosed and self.had_heredoc:  # bash 5.2 drops it, and joins the two commands
            raise ValueError("the command has `;` after a here-document in a substitution; use a line break")
        if op == "(":
            if self._after_command:
                raise syntax_error(op)
            scanner.found = []
            if scanner.arithmetic():
                found = scanner.found
                self._part(NO_COMMAND).substitutions += found
                return
        scanner.at += len(op)
        if op == "(":
            self._open(")")
            self.outline.append(op)
        elif op == ")":
            self._close(op)
        elif op == "\n":
            self._read_heredocs()
            if self._after_command:
                self.stages = 0
                self.outline.append(";")
        elif op in (";;", ";&", ";;&"):
            if self.unclosed[-1:] != ["esac"]:
                raise syntax_error(op)
            self._end_list()
            self.outline.append(";;")
            self._patterns()
        elif self._after_command:
            self.stages = self.stages + 1 if op in ("|", "|&") else 0
            if self.stages >= MAX_PIPELINE:
                raise ValueError(f"the command has a pipeline of more than {MAX_PIPELINE} stages")
            if op == "&":
                self.script.omitted[len(self.outline)] = op
            self.outline.append({"&": ";", "|&": "|"}.get(op, op))
        else:
            raise syntax_error(op)

    def _end_list(self) -> None:
        if self.outline[-1] == ";":
            self.outline.pop()

    def _keyword(self, keyword: str) -> None:
        if keyword in _INSIDE or keyword in _CLOSERS.values():
            if keyword == "esac" and self.unclosed:
                self._end_list()
            if self._after_command:
                self.outline.append(";")
            if keyword not in _INSIDE:
                self._close(keyword)
            elif self.unclosed[-1:] == [_INSIDE[keyword]] and self.outline[-1] == ";":
                self.outline.append(keyword)
            else:
                raise syntax_error(keyword)
        elif self._after_command:
            raise syntax_error(keyword)
        elif keyword == "function":
            self._part(FUNCTION).words.append(self._required_word(keyword))
            self.scanner.skip_blanks()
            self._empty_brackets()
        elif keyword == "[[":
            self._condition()
        elif keyword == "!":
            self.script.omitted.setdefault(len(self.outline), keyword)
        else:
            self._open(_CLOSERS[keyword])
            if keyword == "case":
                self._case()
            elif keyword in ("for", "select"):
                self._loop(keyword)
            else:
                self.outline.append(keyword)

    def _required_word(self, after: str) -> Word:
        self.scanner.skip_blanks()
        word = self.scanner.word()
        if word is None:
            raise syntax_error(after)
        return word

    def _take(self, token: str) -> bool:
        self.scanner.skip_blanks()
        taken = self.scanner.text.startswith(token, self.scanner.at)
        self.scanner.at += taken * len(token)
        return taken

    def _skip_lines(self) -> None:
        while self._take("\n"):
            self._read_heredocs()

    def _empty_brackets(self) -> bool:
        if match := _EMPTY_BRACKETS.match(self.scanner.text, self.scanner.at):
            self.scanner.at = match.end()
        return bool(match)

    def _loop(self, keyword: str) -> None:
        """Read a loop header. It runs only its substitutions, so the outline shows it as the condition of a `while`."""
        scanner = self.scanner
        self.outline.append("while")
        part = self._part(NO_COMMAND)
        scanner.skip_blanks()
        if scanner.arithmetic():
            return
        part.words.append(self._required_word(keyword))
        self._skip_lines()
        if self._take("in"):
            scanner.skip_blanks()
            while word := scanner.word():
                part.words.append(word)
                scanner.skip_blanks()

    def _case(self) -> None:
        self.outline.append("case")
        self._part(NO_COMMAND)
        self._required_word("case")
        self._skip_lines()
        if self._required_word("case").bare != "in":
            raise syntax_error("case")
        self.outline.append("in")
        self._patterns()

    def _patterns(self) -> None:
        scanner = self.scanner
        self._skip_lines()
        if (match := _KEYWORD.match(scanner.text, scanner.at)) and match[0] == "esac":
            return
        self._part(NO_COMMAND)
        self._take("(")
        self._required_word("case")
        while self._take("|"):
            self._required_word("case")
        if not self._take(")"):
            raise syntax_error("case")
        self.outline.append(") ")  # the space tells it from a subshell's `)`, which ends a command

    def _condition(self) -> None:
        scanner, text = self.scanner, self.scanner.text
        part = self._part(NO_COMMAND)
        while True:
            if word := scanner.word():
                if word.bare == "]]":
                    return
                if word.pieces[0][1] == BARE and word.text[0] == "#":
                    raise ValueError("the command has a comment inside `[[`")
                part.words.append(word)
            elif scanner.at >= len(text) or text[scanner.at] == ";":
                raise ValueError("the command lacks a closing `]]`")
            else:
                scanner.at += 1
                if text[scanner.at - 1] == "\n":
                    self._read_heredocs()

    def _simple(self) -> None:
        scanner, text = self.scanner, self.scanner.text
        follows_compound = self._after_command
        part = self._part(REDIRECTS if follows_compound else COMMAND)
        words = part.words
        while True:
            if match := _REDIRECT.match(text, scanner.at):
                self._redirect(match, part)
            elif follows_compound and part.redirects:
                return
            elif word := scanner.word(may_assign=not words):
                if follows_compound:
                    raise syntax_error(self.outline[-2] if self.outline[-2] != NO_COMMAND else "]]")
                if not words and "=" in word.text and _assigns(word):
                    part.assignments.append(word)
                elif not words and _KEYWORD.fullmatch(word.bare):
                    raise syntax_error(word.bare)
                else:
                    words.append(word)
            else:
                break
            scanner.skip_blanks()
            if words and len(words) < 4 and _prefixes_compound(words) and self._at_compound():
                del words[1:]
                self.outline.append("&&")
                return
        if len(words) == 1 and self._empty_brackets():
            self.outline[-1] = FUNCTION

    def _at_compound(self) -> bool:
        text, at = self.scanner.text, self.scanner.at
        return text.startswith("(", at) or bool(_KEYWORD.match(text, at))

    def _redirect(self, match: re.Match[str], part: SimpleCommand) -> None:
        op = match[2] or match[3]
        self.scanner.at = match.end()
        if op == "<<" and self.scanner.text.startswith("\\\n", match.end()):
            raise syntax_error(op)
        redirect = Redirect(match[1] or "", op, self._required_word(op))
        part.redirects.append(redirect)
        if op in ("<<", "<<-"):
            if redirect.target.unknown:
                raise ValueError("the command has an expansion in a here-document's delimiter")
            self.heredocs.append((redirect, part))
            self.had_heredoc = True

    def _read_heredocs(self) -> None:
        """Read the bodies of the here-documents opened on the line that just ended."""
        heredocs, self.heredocs = self.heredocs, []
        for redirect, part in heredocs:
            expands = all(kind != QUOTED for _, kind in redirect.target.pieces)
            body = self._read_heredoc(redirect.target.text, strip_tabs=redirect.op == "<<-", join_lines=expands)
            inner = self.scanner.inner(body)
            inner.found = part.substitutions
            redirect.target = Word(inner.double_quoted("")) if expands else literal(body)

    def _read_heredoc(self, delimiter: str, *, strip_tabs: bool, join_lines: bool) -> str:
        scanner = self.scanner
        lines: list[str] = []
        while scanner.at < len(scanner.text):
            match = (_JOINED_LINE if join_lines else _LINE).match(scanner.text, scanner.at)
            assert match
            scanner.at = match.end()
            line = match[1].replace("\\\n", "") if join_lines else match[1]
            stripped = line.lstrip("\t") if strip_tabs else line
            if delimiter in (line, stripped):
                return "".join(lines)
            # Inside `$(…)`, bash also ends it at a line such as `EOF)`.
            if self.enclosed and stripped.startswith(delimiter) and ")" in (rest := stripped[len(delimiter) :]):
                if line != match[1]:
                    break
                scanner.at = match.end(1) - len(rest)
                return "".join(lines)
            lines.append(stripped + "\n")
        raise ValueError("the command has an unclosed here-document")


def _assigns(word: Word) -> bool:
    """Whether the word is `NAME=value`, with the name and the sign unquoted."""
    (first, kind), *rest = word.pieces
    if kind == BARE and first.endswith("[") and len(rest) > 1 and (rest[0][1], rest[1][1]) == (EXPANSION, BARE):
        return rest[1][0].startswith(("=", "+="))
    return kind == BARE and bool(ASSIGNMENT.match(first)) and "[" not in first.partition("=")[0]


def _prefixes_compound(words: list[Word]) -> bool:
    """`time`, `time -p`, `coproc` and `coproc NAME` may stand before a compound command."""
    if words[0].text == "time":
        return all(word.bare in ("time", "-p", "--") for word in words)
    return words[0].bare == "coproc" and len(words) < 3
