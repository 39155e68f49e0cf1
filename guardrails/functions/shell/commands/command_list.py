"""Lists every command of a script, with those inside its substitutions and wrappers."""

import posixpath
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple, TypedDict

from guardrails.functions.shell.commands.options import read_arguments
from guardrails.functions.shell.commands.programs import OPTIONS, SHELLS
from guardrails.functions.shell.commands.wrappers import (
    ADDED_ARGUMENTS,
    OPTIONS_END,
    Evaluate,
    ReadInput,
    Run,
    is_script_file,
    steps,
)
from guardrails.functions.shell.limits import MAX_COMMANDS, MAX_LENGTH, Budget, check_depth
from guardrails.functions.shell.parse.braces import expand_braces
from guardrails.functions.shell.parse.grammar import COMMAND, NO_COMMAND, places
from guardrails.functions.shell.parse.reader import Reader
from guardrails.functions.shell.parse.syntax import BARE, EXPANSION, Redirect, Script, Simple, Word

_VERSIONED = re.compile(r"(python|node|perl|ruby|php)(?:js|[0-9.]*)")
_VARIABLE = re.compile(r"[^=+\[]*")
_EVALUATED = re.compile(r"\w\[|^\w+\+?=\(")
_DECLARATIONS = frozenset({"export", "declare", "typeset", "local", "readonly"})
# Builtins that take a variable's name, and so evaluate a subscript in it.
_TAKE_NAMES = _DECLARATIONS | {"let", "read", "unset", "test", "[", "wait", "mapfile", "readarray", "getopts"}
_SCRIPT_VARIABLES = frozenset(
    {"PAGER", "GIT_PAGER", "MANPAGER", "EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_SSH_COMMAND"}
    | {"GIT_EXTERNAL_DIFF", "PROMPT_COMMAND"}
)
_CODE_VARIABLES = ("BASH_ENV", "BASH_FUNC_", "BASH_CMDS", "BASH_ALIASES", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "PS4")
_TEXT_INPUT = ("<<", "<<-", "<<<")
_OTHER_INTERPRETER = re.compile(r"#!(?![^\n]*sh\b)")


class Command(TypedDict):
    name: str
    subcommand: str
    args: list[str]
    flags: list[str]
    options: dict[str, list[str]]
    words: list[str]
    env: dict[str, str]
    redirects: list[dict[str, str]]
    input: str
    piped: bool
    unknownArgs: bool
    unknownRedirects: bool


class Shell(TypedDict):
    commands: list[Command]
    dynamic: bool


class _Setting(NamedTuple):
    """What a command inherits from those around it."""

    depth: int
    env: dict[str, str]
    redirects: tuple[Redirect, ...] = ()
    piped: bool = False
    source: Redirect | None = None  # what feeds standard input, if not a pipe

    def redirected(self, redirects: Sequence[Redirect]) -> "_Setting":
        if not redirects:
            return self
        source = next((redirect for redirect in reversed(redirects) if _feeds(redirect)), None)
        piped = self.piped if source is None else source.target.text.startswith("<(")
        return _Setting(self.depth, self.env, (*self.redirects, *redirects), piped, source or self.source)


def parse_shell(text: str) -> Shell:
    """Every command that bash would run for `text`, and whether there may be others."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the command is longer than {MAX_LENGTH:,} characters")
    if "\0" in text:
        raise ValueError("the command has a NUL character")
    listing = _Listing()
    listing.text(text, _Setting(0, {}))
    return {"commands": listing.commands, "dynamic": listing.dynamic or (listing.sets_home and listing.runs_from_home)}


class _Listing:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.dynamic = False
        self.sets_home = False
        self.runs_from_home = False
        self.budget = Budget()
        self.printed = ""  # the output of the latest `echo` or the like, if it goes to no file
        self.written: dict[str, list[str]] = {}  # such outputs, for each file that they go to

    def text(self, text: str, setting: _Setting) -> None:
        self.budget.spend(len(text))
        self.dynamic |= "@P}" in text and "${" in text  # `${x@P}` runs the substitutions in a variable
        self._script(Reader(text, setting.depth).script(), setting)

    def _script(self, script: Script, outer: _Setting) -> None:
        parts = script.parts
        located = places(script.outline)
        # `[[ … ]] > file` runs no command, but still writes.
        redirected = {index for place in located if place.placeholder == COMMAND for index in place.redirects}
        for part in parts:
            for redirect in part.redirects:
                if redirect.op not in _TEXT_INPUT and len(targets := self._expanded(redirect.target)) == 1:
                    redirect.target = targets[0]
        for part, place in zip(parts, located, strict=True):
            setting = outer
            for index in place.redirects:
                self.budget.spend(len(parts[index].redirects))
                setting = setting.redirected(parts[index].redirects)
            if script.piped or place.piped:
                setting = setting._replace(piped=True, source=None)
            if place.placeholder == COMMAND:
                # A function that calls itself may start any number of processes.
                if part.words and any(parts[index].words[0].text == part.words[0].text for index in place.functions):
                    self.dynamic = True
                self._simple(part, setting.redirected(part.redirects))
            else:
                self._check_names(part.words)
                if place.placeholder == NO_COMMAND and not redirected.issuperset(place.redirects):
                    self._command([], [], setting)
            for substitution in part.substitutions:
                self._script(substitution, _Setting(outer.depth + 1, outer.env, piped=setting.piped))

    def _simple(self, part: Simple, setting: _Setting) -> None:
        words: list[Word] = []
        for word in part.words:
            words += self._expanded(word)
        if words or part.assignments or part.redirects:
            self._command(words, part.assignments, setting)

    def _expanded(self, word: Word) -> list[Word]:
        if word.text.endswith("\r") and word.pieces[-1][1] == BARE:  # a line that ends in CRLF
            if word.bare == "\r":
                return []
            word = Word([*word.pieces[:-1], (word.pieces[-1][0][:-1], BARE)])
        return expand_braces(word, self.budget) if "{" in word.text else [word]

    def _command(self, words: Sequence[Word], assignments: Sequence[Word], setting: _Setting) -> None:
        check_depth(setting.depth)
        if len(self.commands) >= MAX_COMMANDS:
            raise ValueError(f"the command has more than {MAX_COMMANDS:,} parts")
        name, rest = "", words[1:]
        if words:
            known = words[0].names_a_file
            name = words[0].text.rpartition("/")[2].removeprefix("\ufeff") if known else words[0].text
            self.dynamic |= not known
            self.runs_from_home |= words[0].splits
        if (folded := name.lower().removesuffix(".exe")) in OPTIONS:
            name = folded  # on macOS, `RM` runs `rm`
        program = match[1] if (match := _VERSIONED.fullmatch(folded)) else name
        arguments = read_arguments(program, rest, OPTIONS_END)
        if program in _DECLARATIONS:
            assignments = [*assignments, *(word for word in arguments.operands if "=" in word.text)]
        if program in _TAKE_NAMES or (program == "printf" and "-v" in arguments.flags):
            self._check_names(rest)
        env = dict(setting.env)
        for word in assignments:
            env[_variable(word)] = word.text.partition("=")[2]
        source = setting.source
        texts = [word.text for word in words if word is not ADDED_ARGUMENTS]
        self.budget.spend(sum(map(len, texts)) + len(texts) + 16 * (len(env) + len(setting.redirects)))
        self.commands.append(
            {
                "name": name,
                "subcommand": arguments.subcommand,
                "args": [word.text for word in arguments.operands if word is not ADDED_ARGUMENTS],
                "flags": list(arguments.flags),
                "options": {flag: [word.text for word in values] for flag, values in arguments.values.items()},
                "words": texts,
                "env": env,
                "redirects": [_described(redirect) for redirect in setting.redirects],
                "input": source.target.text if source and source.op in _TEXT_INPUT else "",
                "piped": setting.piped,
                "unknownArgs": any(word.unknown for word in rest),
                "unknownRedirects": any(r.target.unknown and r.op not in _TEXT_INPUT for r in setting.redirects),
            }
        )
        command = self.commands[-1]
        for word in assignments:
            self._assignment(word, setting.depth + 1)
        inner = _Setting(setting.depth + 1, env, setting.redirects, setting.piped, source)
        if name in ("echo", "printf", "cat", "tee"):
            self._note_output(command)
        elif self.written and texts:
            file = command["args"][:1] if name in SHELLS or name in ("source", ".") else texts[:1]
            self._spelt_out("\n".join(self.written.pop(posixpath.normpath("".join(file)), ())), inner)
        for step in steps(program, rest, arguments):
            if isinstance(step, Run):
                if step.words:
                    self._command(step.words, step.assignments, inner)
            elif isinstance(step, Evaluate):
                self._evaluate(step.words, inner)
            elif isinstance(step, ReadInput):
                self._read_input(step, inner)
            else:
                self.dynamic = True

    def _evaluate(self, words: Sequence[Word], setting: _Setting) -> None:
        self.dynamic |= any(word.unknown for word in words)
        self.text(" ".join([word.source for word in words]), setting)

    def _read_input(self, step: ReadInput, setting: _Setting) -> None:
        source = setting.source
        if source is None:
            self.dynamic |= step.shell or setting.piped
            if step.shell and setting.piped:
                printed, self.printed = self.printed, ""
                self._spelt_out(printed, setting)
        elif source.op not in _TEXT_INPUT:
            self.dynamic |= source.op != "<" or not is_script_file(source.target, shell=step.shell)
        elif step.shell:
            self._evaluate([source.target], setting._replace(source=None))

    def _note_output(self, command: Command) -> None:
        words = dropwhile(lambda word: word in ("-e", "-n", "--"), command["words"][1:])
        text = command["input"] if command["name"] in ("cat", "tee") else " ".join(words).replace("\\n", "\n")
        files = [each["target"] for each in command["redirects"] if each["op"] in (">", ">>")]
        is_tee = command["name"] == "tee"
        text = self.printed if is_tee and command["piped"] else text
        self.printed = "" if files else text
        for file in files + command["args"] if is_tee else files:
            self.budget.spend(len(text))
            self.written.setdefault(posixpath.normpath(file), []).append(text)

    def _spelt_out(self, text: str, setting: _Setting) -> None:
        """A script that the line itself prints, and then has a shell run."""
        if text and not _OTHER_INTERPRETER.match(text):
            try:
                self.text(text, setting._replace(piped=False, source=None))
            except ValueError:  # a format or an escape may be what makes it valid
                self.dynamic = True

    def _assignment(self, word: Word, depth: int) -> None:
        variable = _variable(word)
        self._check_names([word])
        if variable in _SCRIPT_VARIABLES:
            self._evaluate([word.after(word.text.index("=") + 1)], _Setting(depth, {}))
        self.dynamic |= variable.startswith(_CODE_VARIABLES)

    def _check_names(self, words: Sequence[Word]) -> None:
        """Arithmetic on the text `a[$(x)]` runs `x`, however the text was quoted."""
        for word in words:
            self.sets_home |= _variable(word) in ("HOME", "IFS")
            if "[" in word.text or "=(" in word.text:
                written = "".join(text for text, kind in word.pieces if kind < EXPANSION)
                if match := _EVALUATED.search(written):
                    self.dynamic |= any(mark in written[match.end() :] for mark in ("$(", "`", "<(", ">("))


def _variable(word: Word) -> str:
    match = _VARIABLE.match(word.text)
    assert match
    return match[0]


def _feeds(redirect: Redirect) -> bool:
    return not redirect.descriptor.strip("0") if redirect.descriptor else redirect.op[0] == "<"


def _described(redirect: Redirect) -> dict[str, str]:
    op, target = redirect.op, redirect.target.text
    if op in _TEXT_INPUT:
        return {"op": op.removesuffix("-"), "target": ""}
    if op == ">&" and not (target.removesuffix("-").isdigit() or target == "-"):
        op = "&>"
    return {"op": ">" if op == ">|" else op, "target": target}
