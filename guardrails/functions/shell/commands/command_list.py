"""Lists every command of a script, with those inside its substitutions and wrappers."""

import posixpath
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple, TypedDict

from guardrails.functions.shell.commands.inline_code import commands_in_code
from guardrails.functions.shell.commands.options import read_arguments
from guardrails.functions.shell.commands.programs import INTERPRETERS, OPTIONS, SHELLS
from guardrails.functions.shell.commands.wrappers import (
    ADDED_ARGUMENTS,
    OPTIONS_END,
    RunCommand,
    RunScript,
    RunStdin,
    is_script_file,
    wrapped_steps,
)
from guardrails.functions.shell.limits import MAX_LENGTH, Budget, check_commands, check_depth
from guardrails.functions.shell.parse.braces import expand_braces
from guardrails.functions.shell.parse.grammar import COMMAND, NO_COMMAND, PLACEHOLDERS, nestings
from guardrails.functions.shell.parse.scripts import ScriptScanner
from guardrails.functions.shell.parse.syntax import BARE, EXPANSION, Redirect, Script, SimpleCommand, Word

_VERSIONED = re.compile(r"(python|node|perl|ruby|php)(?:js|[0-9.]*)")
_AFTER_VARIABLE = re.compile(r"[=+\[]")
_EVALUATED = re.compile(r"\w\[|^\w+\+?=\(")
DECLARATIONS = frozenset({"export", "declare", "typeset", "local", "readonly"})
# Builtins that take a variable's name, and so evaluate a subscript in it.
_TAKE_NAMES = DECLARATIONS | {"let", "read", "unset", "test", "[", "wait", "mapfile", "readarray", "getopts"}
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


# The commands in order, between the operators and keywords that join them. What a command runs, in a substitution or as
# a wrapper, follows it: between `$(` and `)` for a substitution, and between `wrap` and `unwrap` otherwise.
Flow = list[Command | str]


class ParsedScript(NamedTuple):
    shell: Shell
    flow: Flow


class _Inherited(NamedTuple):
    """What a command inherits from those around it."""

    depth: int
    env: dict[str, str]
    redirects: tuple[Redirect, ...] = ()
    piped: bool = False
    source: Redirect | None = None  # the redirect of standard input, if it is not a pipe

    def redirected(self, redirects: Sequence[Redirect]) -> "_Inherited":
        if not redirects:
            return self
        source = next((redirect for redirect in reversed(redirects) if _redirects_stdin(redirect)), None)
        piped = self.piped if source is None else source.target.text.startswith("<(")
        return _Inherited(self.depth, self.env, (*self.redirects, *redirects), piped, source or self.source)


def parse_shell(text: str) -> Shell:
    """List every command that bash would run for `text`. `dynamic` is true if it may also run others."""
    return parse_script(text).shell


def parse_script(text: str) -> ParsedScript:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the command is longer than {MAX_LENGTH:,} characters")
    if "\0" in text:
        raise ValueError("the command has a NUL character")
    collector = _CommandCollector()
    collector.text(text, _Inherited(0, {}))
    dynamic = collector.dynamic or (collector.sets_home and collector.runs_from_home)
    return ParsedScript({"commands": collector.commands, "dynamic": dynamic}, collector.flow)


class _CommandCollector:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.flow: Flow = []
        self.dynamic = False
        self.sets_home = False
        self.runs_from_home = False
        self.budget = Budget()
        self.printed = ""  # output of the latest `echo` or similar, unless redirected to a file
        self.written: dict[str, list[str]] = {}  # the same kind of output, by the file it was written to

    def text(self, text: str, inherited: _Inherited) -> None:
        self.budget.spend(len(text))
        self.dynamic |= "@P}" in text and "${" in text  # `${x@P}` runs the substitutions in a variable
        self._script(ScriptScanner(text, inherited.depth).script(), inherited)

    def _script(self, script: Script, outer: _Inherited) -> None:
        parts = script.parts
        all_nestings = nestings(script.outline)
        # `[[ … ]] > file` runs no command, but still writes.
        redirected = {
            index for nesting in all_nestings if nesting.placeholder == COMMAND for index in nesting.redirects
        }
        for part in parts:
            for redirect in part.redirects:
                if redirect.op not in _TEXT_INPUT and len(targets := self._expanded(redirect.target)) == 1:
                    redirect.target = targets[0]
        remaining = zip(parts, all_nestings, strict=True)
        for position, token in enumerate(script.outline):
            if position in script.omitted:
                self.flow.append(script.omitted[position])
            if token != COMMAND:
                self.flow.append(token)
            if token not in PLACEHOLDERS:
                continue
            part, nesting = next(remaining)
            inherited = outer
            for index in nesting.redirects:
                self.budget.spend(len(parts[index].redirects))
                inherited = inherited.redirected(parts[index].redirects)
            if script.piped or nesting.piped:
                inherited = inherited._replace(piped=True, source=None)
            if nesting.placeholder == COMMAND:
                # A function that calls itself may start any number of processes.
                if part.words and any(parts[index].words[0].text == part.words[0].text for index in nesting.functions):
                    self.dynamic = True
                self._simple(part, inherited.redirected(part.redirects))
            else:
                self._check_names(part.words)
                if nesting.placeholder == NO_COMMAND and not redirected.issuperset(nesting.redirects):
                    self._command([], [], inherited)
            for substitution in part.substitutions:
                self.flow.append("$(")
                self._script(substitution, _Inherited(outer.depth + 1, outer.env, piped=inherited.piped))
                self.flow.append(")")

    def _simple(self, part: SimpleCommand, inherited: _Inherited) -> None:
        words: list[Word] = []
        for word in part.words:
            words += self._expanded(word)
        if words or part.assignments or part.redirects:
            self._command(words, part.assignments, inherited)

    def _expanded(self, word: Word) -> list[Word]:
        if word.text.endswith("\r") and word.pieces[-1][1] == BARE:  # a line that ends in CRLF
            if word.bare == "\r":
                return []
            word = Word([*word.pieces[:-1], (word.pieces[-1][0][:-1], BARE)])
        return expand_braces(word, self.budget) if "{" in word.text else [word]

    def _command(self, words: Sequence[Word], assignments: Sequence[Word], inherited: _Inherited) -> None:
        check_depth(inherited.depth)
        check_commands(len(self.commands) + 1)
        name, rest = "", words[1:]
        if words:
            known = words[0].has_known_file_name
            name = words[0].text.rpartition("/")[2].removeprefix("\ufeff") if known else words[0].text
            self.dynamic |= not known
            self.runs_from_home |= words[0].splits
        if (folded := name.lower().removesuffix(".exe")) in OPTIONS:
            name = folded  # on macOS, `RM` runs `rm`
        program = program_of(name)
        arguments = read_arguments(program, rest, OPTIONS_END)
        if program in DECLARATIONS:
            assignments = [*assignments, *(word for word in arguments.operands if "=" in word.text)]
        if program in _TAKE_NAMES or (program == "printf" and "-v" in arguments.flags):
            self._check_names(rest)
        env = dict(inherited.env)
        for word in assignments:
            env[_variable(word)] = word.text.partition("=")[2]
        source = inherited.source
        texts = [word.text for word in words if word is not ADDED_ARGUMENTS]
        self.budget.spend(sum(map(len, texts)) + len(texts) + 16 * (len(env) + len(inherited.redirects)))
        self.commands.append(
            {
                "name": name,
                "subcommand": arguments.subcommand,
                "args": [word.text for word in arguments.operands if word is not ADDED_ARGUMENTS],
                "flags": list(arguments.flags),
                "options": {flag: [word.text for word in values] for flag, values in arguments.values.items()},
                "words": texts,
                "env": env,
                "redirects": [_described(redirect) for redirect in inherited.redirects],
                "input": source.target.text if source and source.op in _TEXT_INPUT else "",
                "piped": inherited.piped,
                "unknownArgs": any(word.unknown for word in rest),
                "unknownRedirects": any(r.target.unknown and r.op not in _TEXT_INPUT for r in inherited.redirects),
            }
        )
        command = self.commands[-1]
        self.flow += (command, "wrap")
        for word in assignments:
            self._assignment(word, inherited.depth + 1)
        inner = _Inherited(inherited.depth + 1, env, inherited.redirects, inherited.piped, source)
        if name in ("echo", "printf", "cat", "tee"):
            self._note_output(command)
        elif self.written and texts:
            file = command["args"][:1] if name in SHELLS or name in ("source", ".") else texts[:1]
            self._parse_printed_script("\n".join(self.written.pop(posixpath.normpath("".join(file)), ())), inner)
        for step in wrapped_steps(program, rest, arguments):
            if isinstance(step, RunCommand):
                if step.words:
                    self._command(step.words, step.assignments, inner)
            elif isinstance(step, RunScript):
                self._evaluate(step.words, inner)
            elif isinstance(step, RunStdin):
                self._read_input(step, inner)
            else:
                self.dynamic = True
        if program in INTERPRETERS:
            for line in commands_in_code(program, "\n".join([*texts[1:], command["input"]])):
                self._parse_possible_script(line, inner)
        if self.flow[-1] == "wrap":
            self.flow.pop()
        else:
            self.flow.append("unwrap")

    def _evaluate(self, words: Sequence[Word], inherited: _Inherited) -> None:
        self.dynamic |= any(word.unknown for word in words)
        self.text(" ".join([word.source for word in words]), inherited)
        self.flow.append(";")

    def _read_input(self, step: RunStdin, inherited: _Inherited) -> None:
        source = inherited.source
        if source is None:
            self.dynamic |= step.shell or inherited.piped
            if step.shell and inherited.piped:
                printed, self.printed = self.printed, ""
                self._parse_printed_script(printed, inherited)
        elif source.op not in _TEXT_INPUT:
            self.dynamic |= source.op != "<" or not is_script_file(source.target, shell=step.shell)
        elif step.shell:
            self._evaluate([source.target], inherited._replace(source=None))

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

    def _parse_printed_script(self, text: str, inherited: _Inherited) -> None:
        """Parse a script that the command line itself prints and then passes to a shell."""
        if text and not _OTHER_INTERPRETER.match(text):
            self._parse_possible_script(text, inherited)

    def _parse_possible_script(self, text: str, inherited: _Inherited) -> None:
        start = len(self.flow)
        try:
            self.text(text, inherited._replace(piped=False, source=None))
        except ValueError:  # it may become valid once formats and escapes are expanded
            self.dynamic = True
            self.flow[start:] = [step for step in self.flow[start:] if not isinstance(step, str)]  # drop open brackets
        self.flow.append(";")

    def _assignment(self, word: Word, depth: int) -> None:
        variable = _variable(word)
        self._check_names([word])
        if variable in _SCRIPT_VARIABLES:
            self._evaluate([word.after(word.text.index("=") + 1)], _Inherited(depth, {}))
        self.dynamic |= variable.startswith(_CODE_VARIABLES)

    def _check_names(self, words: Sequence[Word]) -> None:
        """Detect changes to HOME or IFS, and code in subscripts: arithmetic on a quoted `a[$(x)]` runs `x`."""
        for word in words:
            self.sets_home |= _variable(word) in ("HOME", "IFS")
            if "[" in word.text or "=(" in word.text:
                written = "".join(text for text, kind in word.pieces if kind < EXPANSION)
                if match := _EVALUATED.search(written):
                    self.dynamic |= any(mark in written[match.end() :] for mark in ("$(", "`", "<(", ">("))


def program_of(name: str) -> str:
    """The name without an interpreter's version: `python` for `python3.12`."""
    return match[1] if (match := _VERSIONED.fullmatch(name.lower().removesuffix(".exe"))) else name


def _variable(word: Word) -> str:
    return _AFTER_VARIABLE.split(word.text, 1)[0]


def _redirects_stdin(redirect: Redirect) -> bool:
    return not redirect.descriptor.strip("0") if redirect.descriptor else redirect.op[0] == "<"


def _described(redirect: Redirect) -> dict[str, str]:
    op, target = redirect.op, redirect.target.text
    if op in _TEXT_INPUT:
        return {"op": op.removesuffix("-"), "target": ""}
    if op == ">&" and not (target.removesuffix("-").isdigit() or target == "-"):
        op = "&>"
    return {"op": ">" if op == ">|" else op, "target": target}
