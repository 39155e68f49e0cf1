"""Parse a command's words into flags, option values and operands."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from guardrails.functions.shell.commands.programs import (
    FIND_ACTIONS,
    FIND_TESTS,
    OPTIONS,
    SINGLE_DASH,
    SUBCOMMAND_ALIASES,
)
from guardrails.functions.shell.parse.syntax import Word, literal

_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")

_IN_PLACE = re.compile(r"-[nEr]*i")
_BACKUP_SUFFIX = re.compile(r"|\.(?:bak|backup|orig|old|tmp)")


class Option(NamedTuple):
    spellings: tuple[str, ...]
    value: str  # "=" if it needs one, "?" if one may be attached, otherwise empty


class Arguments:
    """A command's parsed arguments. `has_unknown_option` means that an option is not in the program's table."""

    __slots__ = (
        "actions",
        "flags",
        "has_unknown_option",
        "key",
        "operands",
        "subcommand",
        "subcommand_count",
        "values",
    )

    def __init__(self, key: str) -> None:
        self.key = key  # the program name, plus any subcommands that have their own option table
        self.subcommand_count = 0  # how many leading operands are those subcommands
        self.flags: dict[str, None] = {}
        self.values: dict[str, list[Word]] = {}
        self.operands: list[Word] = []
        self.actions: list[Sequence[Word]] = []  # the commands in `find -exec` and similar actions
        self.subcommand = ""
        self.has_unknown_option = False

    def has(self, *flags: str) -> bool:
        return any(flag in self.flags for flag in flags)

    def values_of(self, *flags: str) -> list[Word]:
        return [value for flag in flags for value in self.values.get(flag, ())]

    def add(self, option: Option, value: Word | None) -> None:
        for spelling in option.spellings:
            self.flags[spelling] = None
            if value is not None:
                self.values.setdefault(spelling, []).append(value)


def read_arguments(name: str, words: Sequence[Word], ends: dict[str, int]) -> Arguments:
    """Parse `words`. `ends` maps a program or `program subcommand` to the operand count after which options end."""
    if name == "find":
        return _read_find(words)
    if name == "tar" and words and words[0].text.isalpha():
        words = _with_dashes(words, _table(name))
    if name == "sed":
        words = _without_backup_suffix(words)
    arguments = Arguments(name)
    operands = arguments.operands
    key, subcommand_count = name, 0
    table = _table(name if name in OPTIONS else "")
    index = 0
    while index < len(words):
        word = words[index]
        text = word.text
        index += 1
        if text == "--":
            break
        if len(text) > 1 and (text[0] == "-" or (text[0] == "+" and "+" in table)):
            following = words[index] if index < len(words) else None
            index += _read_option(word, following, table, name in SINGLE_DASH, arguments)
            continue
        if not (text.startswith("+") and name == "cargo" and not operands):
            operands.append(word)
        longer = f"{key} {text}"
        if len(operands) == subcommand_count + 1 and (longer := SUBCOMMAND_ALIASES.get(longer, longer)) in OPTIONS:
            key, table, subcommand_count = longer, _table(longer), subcommand_count + 1
            arguments.key, arguments.subcommand_count = key, subcommand_count
        elif len(operands) - subcommand_count == ends.get(key):
            break
        elif key == "git":
            table = _table("")  # git's global options end at the subcommand
    operands += words[index:]
    if operands and _SUBCOMMAND.fullmatch(operands[0].text):
        arguments.subcommand = operands[0].text
    return arguments


def _read_find(words: Sequence[Word]) -> Arguments:
    arguments = Arguments("find")
    index = 0
    while index < len(words):
        word = words[index]
        text = word.text
        start = index = index + 1
        if text in FIND_ACTIONS:
            while index < len(words) and not _ends_action(words, index):
                index += 1
            arguments.add(Option((text,), ""), None)
            arguments.actions.append(words[start:index])
            index += 1
        elif text in FIND_TESTS or text.startswith("-newer"):
            index += 2 if text == "-fprintf" else 1
            arguments.add(Option((text,), "="), words[start] if start < len(words) else None)
        elif text.startswith("-") and text not in ("-", "--"):
            arguments.add(Option((text,), ""), None)
        elif text not in ("(", ")", "!", ",", "--"):
            arguments.operands.append(word)
    return arguments


def _ends_action(words: Sequence[Word], index: int) -> bool:
    return words[index].text == ";" or (words[index].text == "+" and words[index - 1].text == "{}")


def _without_backup_suffix(words: Sequence[Word]) -> list[Word]:
    """Drop the suffix that BSD sed takes as a separate word, as in `sed -i '' s/a/b/ file`."""
    return [
        word
        for before, word in zip([None, *words], words, strict=False)
        if not (before and _IN_PLACE.fullmatch(before.text) and _BACKUP_SUFFIX.fullmatch(word.text))
    ]


def _with_dashes(words: Sequence[Word], table: dict[str, Option]) -> list[Word]:
    """Rewrite old-style `tar cfz out dir` as `tar -c -f out -z dir`."""
    rest = iter(words[1:])
    dashed = []
    for letter in words[0].text:
        dashed.append(literal(f"-{letter}"))
        if (option := table.get(f"-{letter}")) and option.value == "=":
            dashed += islice(rest, 1)
    return [*dashed, *rest]


def _read_option(
    word: Word, following: Word | None, table: dict[str, Option], single_dash: bool, arguments: Arguments
) -> bool:
    """Add the flags in `word`, and say whether the following word was taken as a value."""
    text = word.text
    spelling, equals, _ = text.partition("=")
    if text[1] == "-" or single_dash or (len(spelling) > 2 and spelling in table):
        if single_dash and text[1] == "-":
            arguments.flags[spelling[1:]] = None
        options = _long_options(spelling, table)
        arguments.has_unknown_option |= not equals and len(options) != 1
        takes_next = not equals and bool(options) and all(option.value == "=" for option in options)
        value = word.after(len(spelling) + 1) if equals else following if takes_next else None
        for option in options or [Option((spelling,), "")]:
            arguments.add(option, value)
        return takes_next
    if text[1:].isdigit() and text not in table:
        arguments.add(Option((text,), ""), None)
        return False
    for position in range(1, len(text)):
        spelling = "-" + text[position]
        rest = text[position + 1 : position + 2]
        if spelling in table:
            option = table[spelling]
        else:
            arguments.has_unknown_option |= not text[position].isdigit()
            attached = rest and not rest.isalpha() and not (table and rest.isdigit())
            option = Option((spelling,), "?" if attached else "")
        if option.value and rest:
            arguments.add(option, word.after(position + 1 + (rest == "=")))
            return False
        arguments.add(option, following if option.value == "=" else None)
        if option.value == "=":
            return True
    return False


def _long_options(spelling: str, table: dict[str, Option]) -> list[Option]:
    """The option of that name, or else every option that it abbreviates."""
    if spelling in table:
        return [table[spelling]]
    if "*" not in table or not spelling.startswith("--") or len(spelling) < 3:
        return []
    return list(dict.fromkeys(option for name, option in table.items() if name.startswith(spelling)))


@cache
def _table(key: str) -> dict[str, Option]:
    table = {}
    for group in OPTIONS.get(key, "").split():
        names = group.rstrip("=?")
        spellings = tuple(
            name if name[0] in "-+*" else f"-{name}" if len(name) == 1 else f"--{name}" for name in names.split(",")
        )
        table.update(dict.fromkeys(spellings, Option(spellings, group[len(names) :])))
    return table
