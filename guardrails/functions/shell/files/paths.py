"""Resolve the files that a script names to absolute paths, following `cd`, the script's variables and globs."""

import os
import re
from collections.abc import Iterator
from glob import escape, iglob
from itertools import islice
from typing import TypedDict

from guardrails.functions.path import MAX_LENGTH
from guardrails.functions.shell.commands.command_list import Command, Shell, parse_shell
from guardrails.functions.shell.commands.programs import SHELLS
from guardrails.functions.shell.files.access import FileAccess, file_accesses, found_by, may_use_folder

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
# If none of these appear, all commands run in one shell, each only after the previous one has succeeded.
_BRANCHES = re.compile(r"[;\n(`!]|\|\||(?<![&>|])&(?![&>])|\bcd\b[^&]*\|")
_TOKEN = re.compile(r"""[^\s"'`;|&()<>=${}:]++""")
_REDUNDANT_SEPARATOR = re.compile(r"/\.?(?=/|$)")
_WILDCARD = re.compile(r"[*?\[]")
_EVERYTHING = re.compile(r"(?:^|(?<=/))(?:\*++|\.\*|\*\.\*|\?\*)/?$")
_STREAM = re.compile(r"-|/dev/(?:null|zero|u?random|tty|std(?:in|out|err)|fd/\d+)|[<>]\(.*", re.DOTALL)
_REDIRECTS = {"<": "read", **dict.fromkeys((">", ">>", "&>", "&>>", "<>"), "write")}
_LISTERS = (["git", "ls-files"], ["git", "diff"], ["git", "grep"], ["grep"], ["rg"], ["ls"])
_ARGUMENT_FEEDERS = ("xargs", "parallel", "find")
_FILTERS = ("grep", "sort", "uniq", "head", "tail")
_ANYTHING = [FileAccess(_UNKNOWN, "other")]
_SETTERS = ("read", "mapfile", "readarray", "getopts", "unset")


class ShellFile(TypedDict):
    path: str
    access: str
    recursive: bool
    known: bool
    exists: bool


def files_of(text: str, start: str, script: Shell) -> list[ShellFile]:
    """List the files that `text` accesses. `script` is its parsed form, and `start` is the shell's current folder."""
    if not start:
        raise ValueError("the starting folder is empty")
    return _FileCollector(text, os.path.abspath(os.path.expanduser(start)), script["commands"]).files()


class _FileCollector:
    def __init__(self, text: str, start: str, commands: list[Command]) -> None:
        self._text = text
        self._commands = commands
        self._folders = [start]
        self._chained = not _BRANCHES.search(text) and not any(each["name"] in SHELLS for each in commands)
        self._values = _variables(text, commands)
        self._lookups = 0
        self._found: dict[tuple[str, str, bool], ShellFile] = {}

    def files(self) -> list[ShellFile]:
        items = _ANYTHING  # the files that `xargs` or `find` would pass to a command
        feeding, start = False, self._folders
        for index, command in enumerate(self._commands):
            name = command["name"]
            for redirect in command["redirects"]:
                if redirect["op"] in _REDIRECTS:
                    self._add(FileAccess(redirect["target"], _REDIRECTS[redirect["op"]]), command["unknownRedirects"])
            if name in ("cd", "pushd", "popd"):
                self._change_folder((command["args"] or ["~" if name == "cd" else "-"])[0], self._chained)
            for folder in command["options"].get("--chdir", ()):
                self._change_folder(folder, certain=False)
            if name in _ARGUMENT_FEEDERS and not command["piped"]:
                items = _ANYTHING
            feeding = name in _ARGUMENT_FEEDERS or (feeding and command["unknownArgs"])
            if self._chained and self._folders != start and may_use_folder(command):
                self._add(FileAccess(".", "other"), expands=False)
            if not self._only_wraps(index):
                self._add_operands(command, items if feeding and name != "find" else None)
            if name == "find":
                items = found_by(command)
            elif not feeding and not (command["piped"] and name in _FILTERS):
                items = _listed_by(command)
        if not all(file["known"] for file in self._found.values()):
            for token in dict.fromkeys(_TOKEN.findall(self._text)):
                if token.strip("/.") and not token.isalnum():
                    self._add(FileAccess(token.lstrip("-"), "other"), expands=False)
        return list(self._found.values())

    def _only_wraps(self, index: int) -> bool:
        """Whether the command only wraps the next one in the list, as `sudo` does in `sudo cat notes`."""
        words = self._commands[index]["words"]
        inner = self._commands[index + 1]["words"] if index + 1 < len(self._commands) else []
        return 0 < len(inner) < len(words) and words[-len(inner) :] == inner and inner[0] != words[0]

    def _add_operands(self, command: Command, items: list[FileAccess] | None) -> None:
        if items is not None and not any("{}" in word for word in command["words"]):
            command = {**command, "args": [*command["args"], "{}"]}
        for file_access in file_accesses(command):
            if items is None or "{}" not in file_access.word:
                self._add(file_access, command["unknownArgs"])
                continue
            for item in items:
                word = file_access.word.replace("{}", item.word)
                recursive = file_access.recursive or item.recursive or file_access.access == "delete"
                self._add(file_access._replace(word=word, recursive=recursive), expands=True)

    def _change_folder(self, word: str, certain: bool) -> None:
        if word == "-":
            reached = [_UNKNOWN] if certain or len(self._folders) == 1 else []
        else:
            reached = [os.path.normpath(path) for path in self._paths(word, expands=True)]
        folders = list(dict.fromkeys(reached if certain else self._folders + reached))
        self._folders = folders if len(folders) <= MAX_CHOICES else [*folders[: MAX_CHOICES - 1], _UNKNOWN]

    def _paths(self, word: str, expands: bool) -> Iterator[str]:
        """Yield the paths that `word` may refer to.

        An unknown part becomes `$?`, which is not a valid variable name.
        """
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

    def _add(self, file_access: FileAccess, expands: bool) -> None:
        word = file_access.word
        is_prose = len(word) > MAX_LENGTH // 2 or "\n" in word
        if not word or _STREAM.fullmatch(word) or (is_prose and file_access.access in ("read", "other")):
            return
        for path in self._paths(word, expands):
            if file_access.copy_of is not None and (path.endswith(("/", "/.", "/..")) or os.path.isdir(path)):
                path = os.path.join(path, file_access.copy_of)
            if _UNKNOWN in path:
                self._record(path, file_access, known=False)
                continue
            self._record(path, file_access)
            if not _WILDCARD.search(word + (file_access.copy_of or "")) and not (expands and _WILDCARD.search(path)):
                continue
            if file_access.access == "delete" and (everything := _EVERYTHING.search(path)):
                self._record(path[: everything.start()], file_access._replace(recursive=True))
                continue
            matches = self._matches(path)
            for match in matches or ():
                self._record(match, file_access)
            if matches is None:
                self._record(path, file_access, known=False)

    def _matches(self, pattern: str) -> list[str] | None:
        """The files that match a glob, or `None` if there are too many to check."""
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

    def _record(self, path: str, file_access: FileAccess, known: bool = True) -> None:
        if len(self._found) >= MAX_FILES:
            raise ValueError(f"the command names more than {MAX_FILES:,} files")
        path = _REDUNDANT_SEPARATOR.sub("", path) or "/"
        self._found[path, file_access.access, file_access.recursive] = {
            "path": path,
            "access": file_access.access,
            "recursive": file_access.recursive and not os.path.isfile(path),
            "known": known,
            "exists": os.path.lexists(path),
        }


def _from_folder(name: str | None, folder: str) -> list[str] | None:
    """The value of an expansion that depends only on the current folder, such as `$PWD`; `None` for any other."""
    if name != "git rev-parse --show-toplevel":
        return [folder] if name in ("PWD", "pwd") else None
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return [folder]


def _listed_by(command: Command) -> list[FileAccess]:
    """The files whose names a command may print."""
    lister = next((words for words in _LISTERS if command["words"][: len(words)] == words), None)
    if lister is None:
        return _ANYTHING
    nestings = command["args"][lister != ["ls"] :]
    return [FileAccess(word, "other", True) for word in nestings if word != "."] or [FileAccess("*", "other")]


def _split(value: str) -> list[str]:
    """Return the value and each of its words, since the shell may or may not split it."""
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
