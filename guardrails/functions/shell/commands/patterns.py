"""Matches commands against patterns such as `git push --force`, in any spelling and order of their flags."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from guardrails.functions.glob import checked_patterns, composed, has_wildcard, names_match
from guardrails.functions.shell.commands import groups
from guardrails.functions.shell.commands.command_list import Command, Shell, program_of
from guardrails.functions.shell.commands.verbs import TAKE_NAMES, destructive_verb
from guardrails.functions.shell.limits import Budget

_GROUP_NAMES = sorted({*groups.GROUPS, *groups.CODE_GROUPS})
_TEXT_SOURCES = ("echo", "printf", "cat", "tee")
_MAX_LOOK_BACK = 100  # commands; it keeps the time linear


class _Pattern(NamedTuple):
    text: str
    name: str
    operands: list[str]
    flags: list[str]
    absent: list[str]
    in_group: bool
    required: frozenset[str]  # the operands that have no wildcard, for a quick first check


class CommandPatterns:
    """Patterns, indexed by the program that they can match."""

    def __init__(self, patterns: str | Sequence[str]) -> None:
        texts = checked_patterns(patterns)
        self._patterns: dict[str, list[tuple[str, bool]]] = {}
        self.recognises_verbs = "@destructive" in texts
        self.code = [
            groups.CODE_GROUPS[text[1:]] for text in texts if text[:1] == "@" and text[1:] in groups.CODE_GROUPS
        ]
        for text in texts:
            if not text.startswith("@"):
                self._patterns.setdefault(_parse(text, in_group=False).name, []).append((text, False))
            elif text[1:] not in _GROUP_NAMES:
                raise ValueError(f"a group of commands is not one of @{', @'.join(_GROUP_NAMES)}")
            for entry in groups.GROUPS.get(text[1:], ()) if text.startswith("@") else ():
                names, _, rest = entry.partition(" ")
                for name in names.split("|"):
                    self._patterns.setdefault(name, []).append((f"{name} {rest}", True))
        self._globs = list(filter(has_wildcard, self._patterns))
        self.for_program = lru_cache(maxsize=1024)(self._for_program)

    def _for_program(self, name: str) -> list[_Pattern]:
        """Patterns are parsed here, so that a process that checks one call parses only those that it needs."""
        keys = dict.fromkeys([name, *(glob for glob in self._globs if fnmatchcase(name, glob))])
        return [
            _parse(" ".join(words), in_group)
            for key in keys
            for text, in_group in self._patterns.get(key, ())
            if not (in_group and key == "*" and name in TAKE_NAMES)
            for words in product(*(word.split("|") if in_group else [word] for word in text.split()))
        ]

    def matching(self, script: Shell, excepted: "CommandPatterns | None" = None) -> list[str]:
        try:
            commands, budget = script["commands"], Budget()
            return [
                found
                for index in range(len(commands))
                if (found := _match(commands, index, self, budget))
                and not (excepted and _match(commands, index, excepted, budget))
            ]
        except (KeyError, TypeError, AttributeError):
            raise ValueError("`runs` and `matching` must be called on the result of `shell`") from None


_cached_patterns = lru_cache(maxsize=256)(CommandPatterns)


def matching(script: Shell, patterns: str | Sequence[str], exceptions: str | Sequence[str] = ()) -> list[str]:
    """For each command that matches one of `patterns` and none of `exceptions`, the pattern that it matches."""
    excepted = _cached_patterns(tuple(checked_patterns(exceptions))) if exceptions else None
    return _cached_patterns(tuple(checked_patterns(patterns))).matching(script, excepted)


def _match(commands: list[Command], index: int, patterns: CommandPatterns, budget: Budget) -> str | None:
    command = commands[index]
    name = composed(command["name"].lower())
    candidates = patterns.for_program(name)
    if name.startswith("python"):
        candidates = candidates + [
            each for m in command["options"].get("-m", ()) for each in patterns.for_program(composed(m))
        ]
    if candidates:
        operands = list(map(str.lower, command["args"]))
        present = set(operands)
        for pattern in candidates:
            if (
                pattern.required <= present
                and all(_has(command, flag) for flag in pattern.flags)
                and not any(_has(command, flag) for flag in pattern.absent)
                and names_match(operands, pattern.operands)
                and not (pattern.in_group and _only_describes(command))
            ):
                return pattern.text
    if patterns.recognises_verbs and (verb := destructive_verb(command, program_of(name))):
        return None if _only_describes(command) else verb
    for programs, expression in patterns.code:
        for code in _code_given(commands, index, budget) if program_of(name) in programs else ():
            budget.spend(len(code))
            if re.search(expression, code):
                return name
    return None


def _parse(text: str, in_group: bool) -> _Pattern:
    name, *words = text.split() or [""]
    if not name or name.startswith(("-", "!")):
        raise ValueError("a command pattern must start with the name of a program")
    operands = [word.lower() for word in words if not word.startswith(("-", "!-"))]
    operands = operands[:-1] if in_group and operands[-1:] == ["$"] else [*operands, "**"]
    return _Pattern(
        text.partition(" !")[0],
        composed(name.lower()),
        operands,
        [word for word in words if word.startswith("-")],
        [word[1:] for word in words if word.startswith("!-")],
        in_group,
        frozenset(operand for operand in operands if operand.isascii() and not has_wildcard(operand)),
    )


def _has(command: Command, flag: str) -> bool:
    flag, equals, wanted = flag.partition("=")
    if equals:
        wanted = composed(wanted.lower())
        return any(fnmatchcase(composed(value.lower()), wanted) for value in command["options"].get(flag, ()))
    return flag in command["flags"]


def _only_describes(command: Command) -> bool:
    """Whether the command asks for help or a dry run. A script of the project may ignore either."""
    name, flags = command["name"], command["flags"]
    if name.endswith(".sh") or {name, f"{name} {command['subcommand']}"} & groups.IGNORE_DRY_RUN:
        return False
    if command["words"][1:] in groups.VERSION_FLAGS:
        return True
    if groups.HELP_FLAGS.intersection(flags) or (name in ("aws", "gcloud") and command["words"][-1] == "help"):
        return name != "aws" or "help" not in command["args"] or len(command["args"]) <= 3
    if name in groups.SHORT_HELP_PROGRAMS and "-h" in flags and command["words"][-1] == "-h":
        return True
    dry_runs = groups.DRY_RUN_FLAGS.intersection(flags)
    values = [*command["args"], *(value for flag in dry_runs for value in command["options"].get(flag, ()))]
    switched_off = "--no-dry-run" in flags or any(value.lower() in ("false", "none", "no", "0") for value in values)
    return bool(dry_runs) and not switched_off and not (command["unknownArgs"] and dry_runs & {*command["options"]})


def _code_given(commands: list[Command], index: int, budget: Budget) -> Iterator[str]:
    """The text that reaches a command: in its words, or from an earlier command by a pipe, a file or a variable."""
    command = commands[index]
    own = " ".join([*command["words"][1:], command["input"]])
    yield own
    sources = " ".join([own, *(redirect["target"] for redirect in command["redirects"] if redirect["op"] == "<")])
    piped = command["piped"]
    for earlier in reversed(commands[max(0, index - _MAX_LOOK_BACK) : index]):
        if "$" in own:
            yield from earlier["env"].values()
        if earlier["name"] in _TEXT_SOURCES:
            files = [redirect["target"] for redirect in earlier["redirects"] if redirect["op"] in (">", ">>")]
            files += earlier["args"] if earlier["name"] == "tee" else []
            budget.spend(len(files) * len(sources) // 64)  # a substring search is far quicker than a regex
            if piped or any(file in sources for file in files):
                yield " ".join([*earlier["words"][1:], earlier["input"]])
                sources += " " + " ".join(earlier["args"]) if earlier["name"] == "cat" else ""
        piped &= earlier["piped"]
    if "$(" in own:  # the commands of a substitution follow the command that holds it
        yield from (later["input"] for later in commands[index + 1 : index + 3])
