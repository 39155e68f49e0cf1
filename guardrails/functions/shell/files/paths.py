"""The files that a script names, as absolute paths: follows `cd`, the script's own variables, and globs."""

import os
import re
from collections.abc import Iterator
from glob import escape, iglob
from itertools import islice
from typing import TypedDict

from guardrails.functions.path import MAX_LENGTH
from guardrails.functions.shell.commands.command_list import Command, Shell, parse_shell
from guardrails.functions.shell.commands.programs import SHELLS
from guardrails.functions.shell.files.access import Use, found_by, may_use_folder, uses_of

MAX_FILES = 20_000
MAX_MATCHES = 500
MAX_LOOKUPS = 5_000
MAX_CHOICES = 32

_UNKNOWN = "$?"
_LOOP = re.compile(r"\bfor\s+(\w+)\s+in\s+([^;\n]*)")
_EXPANSION = re.compile(
    r"\$(\w+)|\$\{(\w+)(?:%%?([\w.*-]+))?\}|\$\((pwd|mktemp(?: -d)?|git rev-parse --show-toplevel)\)"
    r"|\$(\$)|\$\((date )(?:-u )?\+[%\w:-]++\)"
)
# With none of these, every command runs only if those before it succeeded, and in the same shell.
_BRANCHES = re.compile(r"[;\n(`!]|\|\||(?<![&>|])&(?![&>])|\bcd\b[^&]*\|")
_TOKEN = re.compile(r"""[^\s"'`;|&()<>=${}:]++""")
_IDLE = re.compile(r"/\.?(?=/|$)")
_WILDCARD = re.compile(r"[*?\[]")
_EVERYTHING = re.compile(r"(?:^|(?<=/))(?:\*++|\.\*|\*\.\*|\?\*)/?$")
_STREAM = re.compile(r"-|/dev/(?:null|zero|u?random|tty|std(?:in|out|err)|fd/\d+)|[<>]\(.*", re.DOTALL)
_REDIRECTS = {"<": "read", **dict.fromkeys((">", ">>", "&>", "&>>", "<>"), "write")}
_LISTERS = (["git", "ls-files"], ["git", "diff"], ["git", "grep"], ["grep"], ["rg"], ["ls"])
_HANDERS = ("xargs", "parallel", "find")
_FILTERS = ("grep", "sort", "uniq", "head", "tail")
_ANYTHING = [Use(_UNKNOWN, "other")]
_SETTERS = ("read", "mapfile", "readarray", "getopts", "unset")


class File(TypedDict):
    path: str
    access: str
    recursive: bool
    known: bool
    exists: bool


def files_of(text: str, start: str, script: Shell) -> list[File]:
    """`script` is `text`, parsed. `start` is the shell's current folder."""
    if not start:
        raise ValueError("the starting folder is empty")
    return _Walk(text, os.path.abspath(os.path.expanduser(start)), script["commands"]).files()


class _Walk:
    def __init__(self, text: str, start: str, commands: list[Command]) -> None:
        self._text = text
        self._commands = commands
        self._folders = [start]
        self._chained = not _BRANCHES.search(text) and not any(each["name"] in SHELLS for each in commands)
        self._values = _variables(text, commands)
        self._lookups = 0
        self._found: dict[tuple[str, str, bool], File] = {}

    def files(self) -> list[File]:
        items = _ANYTHING  # what `xargs` or `find` would hand to a command
        handing, start = False, self._folders
        for index, command in enumerate(self._commands):
            name = command["name"]
            for redirect in command["redirects"]:
                if redirect["op"] in _REDIRECTS:
                    self._add(Use(redirect["target"], _REDIRECTS[redirect["op"]]), command["unknownRedirects"])
            if name in ("cd", "pushd", "popd"):
                self._change_folder((command["args"] or ["~" if name == "cd" else "-"])[0], self._chained)
            for folder in command["options"].get("--chdir", ()):
                self._change_folder(folder, certain=False)
            if name in _HANDERS and not command["piped"]:
                items = _ANYTHING
            handing = name in _HANDERS or (handing and command["unknownArgs"])
            if self._chained and self._folders != start and may_use_folder(command):
                self._add(Use(".", "other"), expands=False)
            if not self._only_wraps(index):
                self._add_operands(command, items if handing and name != "find" else None)
            if name == "find":
                items = found_by(command)
            elif not handing and not (command["piped"] and name in _FILTERS):
                items = _listed_by(command)
        if not all(file["known"] for file in self._found.values()):
            for token in dict.fromkeys(_TOKEN.findall(self._text)):
                if token.strip("/.") and not token.isalnum():
                    self._add(Use(token.lstrip("-"), "other"), expands=False)
        return list(self._found.values())

    def _only_wraps(self, index: int) -> bool:
        """Whether the command ends in the next one, as `sudo cat notes` does."""
        words = self._commands[index]["words"]
        inner = self._commands[index + 1]["words"] if index + 1 < len(self._commands) else []
        return 0 < len(inner) < len(words) and words[-len(inner) :] == inner and inner[0] != words[0]

    def _add_operands(self, command: Command, items: list[Use] | None) -> None:
        if items is not None and not any("{}" in word for word in command["words"]):
            command = {**command, "args": [*command["args"], "{}"]}
        for use in uses_of(command):
            if items is None or "{}" not in use.word:
                self._add(use, command["unknownArgs"])
                continue
            for item in items:
                word = use.word.replace("{}", item.word)
                recursive = use.recursive or item.recursive or use.access == "delete"
                self._add(use._replace(word=word, recursive=recursive), expands=True)

    def _change_folder(self, word: str, certain: bool) -> None:
        if word == "-":
            reached = [_UNKNOWN] if certain or len(self._folders) == 1 else []
        else:
            reached = [os.path.normpath(path) for path in self._paths(word, expands=True)]
        folders = list(dict.fromkeys(reached if certain else self._folders + reached))
        self._folders = folders if len(folders) <= MAX_CHOICES else [*folders[: MAX_CHOICES - 1], _UNKNOWN]

    def _paths(self, word: str, expands: bool) -> Iterator[str]:
        """An unknown part is left as `$?`, which no variable is called."""
        for folder in self._folders:
            for choice in self._filled(word, folder) if expands else [word]:
                yield os.path.join(folder, os.path.expanduser(re.sub(r"^~\+", ".", choice)))

    def _filled(self, word: str, folder: str) -> list[str]:
        done: list[str] = []
        pending = [word]
        for _ in range(4 * MAX_CHOICES):
            if not pending:
                return done
            word = pending.pop()
            match = _EXPANSION.search(word)
            name = match and (match[1] or match[2] or match[4] or match[5] or match[6])
            values = self._values.get(name or "") or _from_folder(name, folder)
            if match is None or values is None or len(word) > MAX_LENGTH:
                done.append(re.sub(r"[$`]", _UNKNOWN, word))
                continue
            for value in values:
                value = value.removesuffix(match[3] or "")
                pending += (word[: match.start()] + part + word[match.end() :] for part in _split(value))
        return [*done, _UNKNOWN]

    def _add(self, use: Use, expands: bool) -> None:
        word = use.word
        is_prose = len(word) > MAX_LENGTH // 2 or "\n" in word
        if not word or _STREAM.fullmatch(word) or (is_prose and use.access in ("read", "other")):
            return
        for path in self._paths(word, expands):
            if use.copy_of is not None and (path.endswith(("/", "/.", "/..")) or os.path.isdir(path)):
                path = os.path.join(path, use.copy_of)
            if _UNKNOWN in path:
                self._record(path, use, known=False)
                continue
            self._record(path, use)
            if not _WILDCARD.search(word + (use.copy_of or "")) and not (expands and _WILDCARD.search(path)):
                continue
            if use.access == "delete" and (everything := _EVERYTHING.search(path)):
                self._record(path[: everything.start()], use._replace(recursive=True))
                continue
            matches = self._matches(path)
            for match in matches or ():
                self._record(match, use)
            if matches is None:
                self._record(path, use, known=False)

    def _matches(self, pattern: str) -> list[str] | None:
        """The files that a glob stands for, or `None` if there are too many to look at."""
        start = next((each for each in self._folders if pattern.startswith(each + "/")), "")
        found = [start or "/"]
        for name in filter(None, pattern[len(start) :].split("/")):
            self._lookups += len(found)
            if self._lookups > MAX_LOOKUPS:
                return None
            level = (match for folder in found for match in iglob(os.path.join(escape(folder), name)))
            if len(found := list(islice(level, MAX_MATCHES + 1))) > MAX_MATCHES:
                return None
        return found

    def _record(self, path: str, use: Use, known: bool = True) -> None:
        if len(self._found) >= MAX_FILES:
            raise ValueError(f"the command names more than {MAX_FILES:,} files")
        path = _IDLE.sub("", path) or "/"
        self._found[path, use.access, use.recursive] = {
            "path": path,
            "access": use.access,
            "recursive": use.recursive and not os.path.isfile(path),
            "known": known,
            "exists": os.path.lexists(path),
        }


def _from_folder(name: str | None, folder: str) -> list[str] | None:
    """The values that depend only on the current folder."""
    if name != "git rev-parse --show-toplevel":
        return [folder] if name in ("PWD", "pwd") else None
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return [folder]


def _listed_by(command: Command) -> list[Use]:
    """The files whose names a command may print."""
    lister = next((words for words in _LISTERS if command["words"][: len(words)] == words), None)
    if lister is None:
        return _ANYTHING
    places = command["args"][lister != ["ls"] :]
    return [Use(word, "other", True) for word in places if word != "."] or [Use("*", "other")]


def _split(value: str) -> list[str]:
    """A value with spaces may be one word or several."""
    return list(dict.fromkeys([value, *value.split()])) if "$(" not in value else [value]


def _variables(text: str, commands: list[Command]) -> dict[str, list[str]]:
    """Every value that the script gives to each variable, on any branch."""
    temporary = ["/tmp/(new)"]
    values = {"HOME": [os.path.expanduser("~")], "TMPDIR": ["/tmp"], "mktemp": temporary, "mktemp -d": temporary}
    values |= {"$": ["(pid)"], "date ": ["(date)"], "RANDOM": ["(random)"]}
    for command in commands:
        if command["name"] in ("", "export", "local", "declare", "readonly"):
            for name, value in command["env"].items():
                values.setdefault(name, []).append(value)
        elif command["name"] in _SETTERS:
            for name in command["args"]:
                values.setdefault(name, []).append(_UNKNOWN)
    for name, words in islice((match.groups() for match in _LOOP.finditer(text)), MAX_CHOICES):
        try:
            items = parse_shell(f": {words}")["commands"][0]["words"][1:]
        except ValueError:
            items = [_UNKNOWN]
        values.setdefault(name, []).extend(items)
    return values
