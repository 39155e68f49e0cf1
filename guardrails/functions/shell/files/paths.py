"""Resolve the files that a script names to absolute paths, following `cd`, the script's variables and globs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from glob import escape, iglob
from itertools import islice
from pathlib import PurePath
from typing import TypedDict

from guardrails.functions.path import MAX_LENGTH
from guardrails.functions.repositories import checkout_of, has_branch, is_new_and_untracked
from guardrails.functions.shell.commands.command_list import DECLARATIONS, Command, ParsedScript, parse_shell
from guardrails.functions.shell.commands.programs import CONTAINER_PROGRAMS
from guardrails.functions.shell.files.access import FileAccess, file_accesses, folder_access, found_by, possible_file
from guardrails.functions.shell.files.containers import Container, container_of
from guardrails.functions.shell.files.flow import MAX_CHOICES, UNKNOWN, FlowTracker
from guardrails.functions.shell.limits import check_files
from guardrails.functions.shell.parse.grammar import FUNCTION

MAX_MATCHES = 500
MAX_LOOKUPS = 5_000
MAX_STEPS = 150_000
"""A step is one word, or one choice of folder or of a variable's value for it. Long words count for more."""

_TEMPORARY = "/tmp/(new)"
_LOOP = re.compile(r"\bfor\s+(\w+)\s+in\s+([^;\n]*)")
# Other ways to set a variable: `a+=b`, `${a:=b}`, `printf -v a`, `select a`, and `for a` over the arguments.
_CHANGED = re.compile(
    r"""\b(\w++)\+=|\$\{(\w++):?=|\b(?:printf\s++-v\s*+["']?|select\s++)(\w++)"""
    r"""|\bfor\s++(\w++)(?!\s++in\b)"""
)
_EXPANSION = re.compile(
    r"\$(\w+)|\$\{(\w+)(?:%%?([\w.*-]+))?\}|\$\((pwd|mktemp(?: -d)?|git rev-parse --show-toplevel)\)"
    r"|\$(\$)|\$\((date )(?:-u )?\"?\+\"?[%\w:-]++\"?\)"
    # These print only digits or hexadecimal digits.
    r"|\$\((seq(?=[ \w$]++\))|uuidgen|\((?=[^()]*+\)\)))(?:[ \w$+*/%-]*+\)?|\s*+\|\s*+tr [\w'\":\[\] -]++)\)"
)
_TOKEN = re.compile(r"""[^\s"'`;|&()<>=${}:]++""")
_REDUNDANT_SEPARATOR = re.compile(r"/\.?(?=/|$)")
_WILDCARD = re.compile(r"[*?\[]")
_EVERYTHING = re.compile(r"(?:^|(?<=/))(?:\*++|\.\*|\*\.\*|\?\*)/?$")
_STREAM = re.compile(r"-|/dev/(?:null|zero|u?random|tty|std(?:in|out|err)|fd/\d+)|[<>]\(.*", re.DOTALL)
_REDIRECTS = {"<": "read", **dict.fromkeys((">", ">>", "&>", "&>>", "<>"), "write")}
_LISTERS = (["git", "ls-files"], ["git", "diff"], ["git", "grep"], ["grep"], ["rg"], ["ls"])
_ARGUMENT_FEEDERS = ("xargs", "parallel", "find")
_FILTERS = ("grep", "sort", "uniq", "head", "tail")
_ANYTHING = [FileAccess(UNKNOWN, "other")]
# These hardly ever fail, so a `cd` that follows them with `&&` is reached.
_RELIABLE = ("", "mkdir", "rm", "echo", "export", "pwd", "set")
_RENAMERS = frozenset({"mv", "ln", "rename", "mount", "rsync"})
_SETTERS = ("read", "mapfile", "readarray", "getopts", "unset")


class ShellFile(TypedDict):
    path: str
    access: str
    recursive: bool
    known: bool
    exists: bool
    inContainer: bool
    new: bool


def files_of(text: str, start: str, script: ParsedScript) -> list[ShellFile]:
    """List the files that `text` accesses. `script` is its parsed form, and `start` is the shell's current folder."""
    if not start:
        raise ValueError("the starting folder is empty")
    start = os.path.abspath(os.path.expanduser(start))
    collector = _FileCollector(text, start, script)
    if "=" in text and not collector.in_order:  # a function or a trap may use a variable that is set below it
        trial = _FileCollector(text, start, script)
        trial.files()
        collector.tracker.assign(trial.tracker.assigned)
    return collector.files()


class _FileCollector:
    def __init__(self, text: str, start: str, script: ParsedScript) -> None:
        self._text = text
        self._start = start
        self._flow = script.flow
        self._commands = script.shell["commands"]
        self.in_order = _runs_in_order(script)
        self.tracker = FlowTracker(start, in_order=self.in_order)
        self._container: Container | None = None
        self._lookups = self._steps = 0
        self._found: dict[tuple[str, str, bool, bool], ShellFile] = {}
        self._items = _ANYTHING  # the files that `xargs` or `find` would pass to a command
        self._feeding = False
        self._made: set[str] = set()  # the folders that `mkdir` has made
        self._removed: set[str] = set()

    @cached_property
    def _values(self) -> dict[str, list[str]]:
        return _variables(self._text, self._commands)

    @cached_property
    def _set_elsewhere(self) -> set[str]:
        """The variables that need no assignment: a loop's own, and those of the environment whose values are known."""
        return {*_variables("", []), *(name for name, _ in _LOOP.findall(self._text))}

    def _step(self, characters: int) -> None:
        self._steps += 1 + characters // 256
        if self._steps > MAX_STEPS:
            raise ValueError(f"finding the command's files takes more than {MAX_STEPS:,} steps")

    def files(self) -> list[ShellFile]:
        index = -1
        outer: list[tuple[Container | None, int]] = []  # for each wrapper: its container, and its number of redirects
        for position, step in enumerate(self._flow):
            if not isinstance(step, str):
                index += 1
                self._add_command(index, inherited_redirects=outer[-1][1] if outer and self._container else 0)
                self._follow(step, position)
                continue
            self.tracker.operator(step)
            if step == "wrap":
                wrapper = self._commands[index]
                outer.append((self._container, len(wrapper["redirects"])))
                if wrapper["name"] in CONTAINER_PROGRAMS:
                    self._container = container_of(wrapper)
            elif step == "unwrap":
                self._container = outer.pop()[0]
        if not all(file["known"] for file in self._found.values()):
            listed = {file["path"] for file in self._found.values()}
            for token in dict.fromkeys(_TOKEN.findall(self._text)):
                if token.strip("/.") and not token.isalnum() and os.path.expanduser(token) not in listed:
                    self._add(possible_file(token.lstrip("-"), "other"), expands=False)
        return list(self._found.values())

    def _add_command(self, index: int, inherited_redirects: int) -> None:
        command = self._commands[index]
        name = command["name"]
        for redirect in command["redirects"][inherited_redirects:]:
            if redirect["op"] in _REDIRECTS:
                self._add(FileAccess(redirect["target"], _REDIRECTS[redirect["op"]]), command["unknownRedirects"])
        if name in _ARGUMENT_FEEDERS and not command["piped"]:
            self._items = _ANYTHING
        self._feeding = name in _ARGUMENT_FEEDERS or (self._feeding and command["unknownArgs"])
        if self._start not in self.tracker.folders and not self._container and (access := folder_access(command)):
            self._add(FileAccess(".", access), expands=False)
        if not self._only_wraps(index):
            self._add_operands(command, self._items if self._feeding and name != "find" else None)
        if name == "find":
            self._items = found_by(command)
        elif not self._feeding and not (command["piped"] and name in _FILTERS):
            self._items = _listed_by(command)

    def _follow(self, command: Command, position: int) -> None:
        """Apply the command's effect on the current folder and on which variables are set."""
        name, operands = command["name"], command["args"]
        if name in ("", *DECLARATIONS) and not (command["piped"] or self._operator_after(position) in ("|", "&")):
            self.tracker.assign(command["env"])
        for folder in command["options"].get("--chdir", ()):
            self.tracker.change(self._reached(folder), certain=False)
        if name in ("cd", "pushd", "popd"):
            target = (operands or ["~" if name == "cd" else "-"])[0]
            if self._container:
                self._container = self._container._replace(folder=os.path.join(self._container.folder, target))
                return
            reached = self._reached(target)
            in_pipeline = command["piped"] or self._operator_after(position) == "|"
            succeeds = len(operands) < 2 and all(map(self._can_enter, reached))
            self.tracker.change(reached, certain=not in_pipeline, succeeds=succeeds)
        elif name == "exit" and self._operator_after(position) == ";":
            self.tracker.exit()
        elif name == "mkdir" and not self._container:
            self._made.update(path for word in operands for path in self._reached(word) if _can_make(path, command))
        elif name not in _RELIABLE:
            self.tracker.may_fail()

    def _operator_after(self, position: int) -> str:
        depth = 0
        for index in range(position + 1, len(self._flow)):
            if isinstance(step := self._flow[index], str):
                if not depth and step != "$(":
                    return step
                depth += (step in ("$(", "(")) - (step == ")")
        return ";"

    def _reached(self, word: str) -> tuple[str, ...]:
        return (UNKNOWN,) if word == "-" else tuple(map(os.path.normpath, self._paths(word, expands=True)))

    def _can_enter(self, folder: str) -> bool:
        if folder in self._made or folder.endswith(_TEMPORARY):
            return True
        is_removed = any(each in self._removed for each in (folder, *map(str, PurePath(folder).parents)))
        return not is_removed and os.path.isdir(folder) and os.access(folder, os.X_OK)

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

    def _paths(self, word: str, expands: bool) -> Iterator[str]:
        """Yield the paths that `word` may refer to.

        An unknown part becomes `$?`, which is not a valid variable name.
        """
        for folder in self.tracker.folders:
            for choice in self._filled(word, folder) if expands else [word]:
                if choice[:1] == "~":
                    choice = os.path.expanduser(re.sub(r"^~\+", ".", choice))
                self._step(len(folder) + len(choice))
                yield os.path.join(folder, choice)

    def _filled(self, word: str, folder: str) -> list[str]:
        done: list[str] = []
        pending = [word]
        for _ in range(4 * MAX_CHOICES):
            if not pending:
                return done
            word = pending.pop()
            match = _EXPANSION.search(word)
            name = match and (match[1] or match[2] or match[4] or match[5] or match[6] or (match[7] and "RANDOM"))
            values = self._values.get(name or "") or _from_folder(name, folder)
            if match is None or values is None or len(word) > MAX_LENGTH:
                done.append(re.sub(r"\$\??|`", UNKNOWN, word))
                continue
            if name in self._values and not (name in self._set_elsewhere or self.tracker.is_assigned(name)):
                values = [*values, UNKNOWN]  # its assignment may not have run
            for value in values:
                for part in _split(value.removesuffix(match[3] or "")):
                    pending.append(word[: match.start()] + part + word[match.end() :])
                    self._step(len(pending[-1]))
        return [*done, UNKNOWN]

    def _add(self, file_access: FileAccess, expands: bool) -> None:
        word = file_access.word
        self._step(len(word) + (32 * len(self._container.mounts) if self._container else 0))
        plain = os.path.normpath(word)  # so that padding such as `././` does not make a path count as prose
        is_prose = len(word) > MAX_LENGTH or len(plain) > MAX_LENGTH // 2 or "\n" in plain
        if not word or _STREAM.fullmatch(word) or (is_prose and file_access.access in ("read", "other")):
            return
        if self._container:
            if host_path := self._container.host_path(word):
                word, expands = host_path, True
            else:
                if not self._container.is_throwaway:
                    path = os.path.join(self._container.folder or "/", word)
                    self._record(path, file_access, known=not (expands and "$" in path), in_container=True)
                return
        if file_access.unless_branch and all(has_branch(folder, word) for folder in self.tracker.folders):
            return
        for path in self._paths(word, expands):
            if file_access.copy_of is not None and (path.endswith(("/", "/.", "/..")) or os.path.isdir(path)):
                path = os.path.join(path, file_access.copy_of)
            if UNKNOWN in path:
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
        start = next((each for each in self.tracker.folders if pattern.startswith(each + "/")), "")
        found = [start or "/"]
        for name in filter(None, pattern[len(start) :].split("/")):
            self._lookups += len(found)
            if self._lookups > MAX_LOOKUPS:
                return None
            level = (match for folder in found for match in iglob(os.path.join(escape(folder), name)))
            if len(found := list(islice(level, MAX_MATCHES + 1))) > MAX_MATCHES:
                return None
        return found

    def _record(self, path: str, file_access: FileAccess, known: bool = True, in_container: bool = False) -> None:
        check_files(len(self._found) + 1)
        path = _REDUNDANT_SEPARATOR.sub("", path) or "/"
        exists = not in_container and os.path.lexists(path)
        if file_access.only_if_exists and not exists:
            return
        recursive = file_access.recursive and not (exists and os.path.isfile(path))
        is_removal = file_access.access in ("delete", "move") and not in_container
        self._found[path, file_access.access, file_access.recursive, in_container] = {
            "path": path,
            "access": file_access.access,
            "recursive": recursive,
            "known": known,
            "exists": exists,
            "inContainer": in_container,
            "new": is_removal and known and recursive and self._is_new(path),
        }
        if is_removal:
            self._removed.add(removed := os.path.normpath(path))
            self._made.discard(removed)

    def _is_new(self, path: str) -> bool:
        """Whether removing the path loses nothing but what was written a moment ago."""
        # What `xargs` is given is only a guess, and so is a path with a placeholder such as `(date)`.
        if self._feeding or "(" in path or self._renames or not os.path.isdir(self._start):
            return False
        if ".." in path.split("/"):
            return False  # a folder before the `..` may be made first
        if wildcard := _WILDCARD.search(path):
            return not os.path.lexists(path) and not os.path.lexists(os.path.dirname(path[: wildcard.start()]))
        return not os.path.lexists(path) or is_new_and_untracked(path)

    @cached_property
    def _renames(self) -> bool:
        """Whether the script may put existing files under a new name before it removes them."""
        return any(each["name"] in _RENAMERS or each["subcommand"] == "mv" for each in self._commands)


def _runs_in_order(script: ParsedScript) -> bool:
    """False if a command may run after a `cd` that is written below it: in a function, a trap or a loop."""
    loops = 0
    for step in script.flow:
        if isinstance(step, str):
            loops += (step in ("while", "until")) - (step == "done")
            if step == FUNCTION:
                return False
        elif step["name"] == "trap" or (loops and step["name"] in ("cd", "pushd", "popd")):
            return False
    return True


def _can_make(folder: str, mkdir: Command) -> bool:
    parent = os.path.dirname(folder)
    while "-p" in mkdir["flags"] and parent and not os.path.lexists(parent):
        parent = os.path.dirname(parent)
    return UNKNOWN not in folder and os.path.isdir(parent) and os.access(parent, os.W_OK) and not os.path.isfile(folder)


def _from_folder(name: str | None, folder: str) -> list[str] | None:
    """The value of an expansion that depends only on the current folder, such as `$PWD`; `None` for any other."""
    if name != "git rev-parse --show-toplevel":
        return [folder] if name in ("PWD", "pwd") else None
    return [checkout] if (checkout := checkout_of(folder)) else None


def _listed_by(command: Command) -> list[FileAccess]:
    """The files whose names a command may print."""
    lister = next((words for words in _LISTERS if command["words"][: len(words)] == words), None)
    if lister is None:
        return _ANYTHING
    operands = command["args"][lister != ["ls"] :]
    return [FileAccess(word, "other", True) for word in operands if word != "."] or [FileAccess("*", "other")]


def _split(value: str) -> list[str]:
    """Return the value and each of its words, since the shell may or may not split it."""
    return list(dict.fromkeys([value, *value.split()])) if "$(" not in value else [value]


def _variables(text: str, commands: list[Command]) -> dict[str, list[str]]:
    """Every value that the script gives to each variable, on any branch."""
    temporary = [_TEMPORARY]
    values = {"HOME": [os.path.expanduser("~")], "TMPDIR": ["/tmp"], "mktemp": temporary, "mktemp -d": temporary}
    values |= {"$": ["(pid)"], "date ": ["(date)"], "RANDOM": ["(random)"]}
    for command in commands:
        if command["name"] in ("", *DECLARATIONS):
            for name, value in command["env"].items():
                # After `declare -n a=b`, `$a` is the value of `b`.
                values.setdefault(name, []).append(UNKNOWN if "-n" in command["flags"] else value)
        elif command["name"] in _SETTERS:
            for name in command["args"]:
                values.setdefault(name, []).append(UNKNOWN)
    for count, (name, words) in enumerate(dict.fromkeys(_LOOP.findall(text))):
        items = [UNKNOWN]
        with suppress(ValueError):
            if count < MAX_CHOICES:
                items = parse_shell(f": {words}")["commands"][0]["words"][1:]
        values.setdefault(name, []).extend(items)
    # These change a variable that is set elsewhere. Alone, they leave it unknown.
    for command in commands:
        for name in command["env"].keys() & values.keys() if command["name"] not in ("", *DECLARATIONS) else ():
            values[name].append(command["env"][name])
    for name in {"".join(groups) for groups in _CHANGED.findall(text)} & values.keys():
        values[name].append(UNKNOWN)
    return {name: list(dict.fromkeys(choices)) for name, choices in values.items()}
