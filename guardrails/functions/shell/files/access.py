"""What one command does to the files that it names."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from guardrails.functions.shell.commands.command_list import Command, program_of
from guardrails.functions.shell.commands.patterns import matching
from guardrails.functions.shell.commands.programs import FIND_ACTIONS, INTERPRETERS
from guardrails.functions.shell.limits import check_files


class FileAccess(NamedTuple):
    word: str
    access: str  # read, write, move, delete, or other if unknown
    recursive: bool = False
    copy_of: str | None = None  # the name that the copy gets if `word` is a folder
    only_if_exists: bool = False  # whether the word is more likely to be something else, unless such a file exists
    unless_branch: bool = False  # whether git takes the word for a branch, if there is one of that name


# These take no file, or read only its name and size.
_NO_CONTENT = frozenset(
    "echo printf cd pushd popd pwd ls tree stat test [ file du df which type whereis basename dirname realpath readlink"
    " tr seq expr date sleep kill pkill pgrep ps export declare local readonly unset set read wc lsof".split()
)
_READERS = frozenset(
    "cat tac nl head tail less more bat cut paste join comm diff cmp od xxd hexdump strings base64 base32 rev fold"
    " column sort md5sum sha1sum sha256sum sha512sum shasum md5 cksum zcat".split()
)
_SCRIPTED = frozenset("grep egrep fgrep rg ag sed awk gawk jq yq".split())  # the first operand is a pattern or a script
_WRITERS = frozenset("tee touch truncate mkdir mkfifo chmod chown chgrp chattr setfacl sponge".split())
_DELETERS = frozenset("rm rmdir unlink shred srm rimraf trash".split())
_COPIERS = frozenset("cp mv ln install rsync scp".split())
_USE_ONLY_NAMED_FILES = _NO_CONTENT.union(
    _READERS, _SCRIPTED, _WRITERS, _DELETERS, _COPIERS, ("", "env", "sudo", "xargs", "find", "exit", "true", "uniq")
)
_OUTPUTS = {
    "curl": ("-o", "--output-dir", "-D", "-c"),
    "wget": ("-O", "-o", "-P"),
    "sort": ("-o",),
    "unzip": ("-d",),
    "find": ("-fprint", "-fprint0", "-fprintf", "-fls"),
}
_INPUTS = {
    "curl": ("-T", "-K"),
    "wget": ("--post-file", "--body-file", "-i"),
    **dict.fromkeys(_SCRIPTED, ("-f", "--include", "--glob")),
}
_GIT_READS = frozenset("add diff show log blame grep cat-file commit".split())
_GIT_NO_CONTENT = frozenset("status check-ignore ls-files branch tag".split())
_NOT_FILES = frozenset("--message --title --body --env-file --exclude --ignore --grep --set --set-string".split())
_GIT_HISTORY = frozenset("log show diff rev-list".split())
_GIT_NOT_FILES = _NOT_FILES | frozenset("-S -G --author --format --pretty".split())
_FIND_FILTERS = ("-name", "-iname", "-path", "-ipath", "-regex", "-iregex")
_WIDEN_A_SEARCH = FIND_ACTIONS | {"!", "-not", ",", "-delete"}
_STRING = re.compile(r"""(?<=["'])[^\s"']++(?=["'])""")
_REMOVED_IN_CODE = re.compile(r"""\b(?:os\.remove|unlink|unlinkSync|File\.delete)\(["']([^\s"']++)["']\)""")
_DOTTED_NAME = re.compile(r"[\w$]+(?:\.[\w$]+)+")  # such as `process.env`
_AFTER_MARK = re.compile(r"[=@:<]++")


def file_accesses(command: Command) -> Iterator[FileAccess]:
    """The files among a command's operands and options. Redirects are not included."""
    name, operands, flags, options = command["name"], command["args"], command["flags"], command["options"]
    recursive = name == "rimraf" or "--recursive" in flags or "--archive" in flags
    for access, table in (("write", _OUTPUTS), ("read", _INPUTS)):
        yield from (FileAccess(word, access) for flag in table.get(name, ()) for word in options.get(flag, ()))
    if program_of(name) in INTERPRETERS:
        code = [command["input"], *command["words"][1:]]
        yield from (possible_file(word, "other") for text in code for word in _STRING.findall(text) if word.strip("/."))
        yield from (FileAccess(word, "delete") for text in code for word in _REMOVED_IN_CODE.findall(text))
    if name in _DELETERS:
        yield from (FileAccess(word, "delete", recursive) for word in operands)
    elif name in _WRITERS:
        yield from (FileAccess(word, "write", recursive) for word in operands)
    elif name in _READERS:
        yield from (FileAccess(word, "read") for word in operands)
    elif name in _SCRIPTED:
        files = operands if "-e" in options or "-f" in options else operands[1:]
        for access in ("read", "write") if "--in-place" in flags else ("read",):
            yield from (FileAccess(word, access, recursive) for word in files)
    elif name in _COPIERS:
        yield from _copies(command, recursive or name == "mv")
    elif name in _SPECIAL:
        yield from _SPECIAL[name](command)
    elif name not in _NO_CONTENT:
        yield from _possible_files(command, "other")


def folder_access(command: Command) -> str | None:
    """What the command may do to its current folder without naming it, as `make` and `git` do."""
    if command["name"] in _USE_ONLY_NAMED_FILES:
        return None
    return "read" if matching({"commands": [command], "dynamic": False}, "@git-read") else "other"


def found_by(command: Command) -> list[FileAccess]:
    """The files that a `find` may match: the names that it searches for, or else everything in its folders."""
    roots = command["args"] or ["."]
    names = [name.strip("/") for flag in _FIND_FILTERS for name in command["options"].get(flag, ())]
    words = command["words"]
    # A filter narrows the search only if it stands before the action, and is neither negated nor one of two branches.
    first = next((word for word in words if word in (*_FIND_FILTERS, "-delete", *FIND_ACTIONS)), "")
    negated = any(word in ("!", "-not") for word in words[: words.index(first)]) if first else False
    branches = words.count("-o") + words.count("-or") + 1
    if branches == 1 and words[1:][-2:] == ["-empty", "-delete"] and _WIDEN_A_SEARCH.isdisjoint(words[:-1]):
        return []
    if first not in _FIND_FILTERS or negated or branches > len(names) or not all(name.strip("*.") for name in names):
        return [FileAccess(root, "other", True) for root in roots]
    # Searching the disk could take arbitrarily long, so look only one level down, where settings files usually are.
    check_files(len(roots) * len(names))
    names += [f".{name}" for name in names if name.startswith("*")]
    return [
        FileAccess(f"{root}/{level}{name}", "other") for root in roots for name in names for level in ("", "*/", ".*/")
    ]


def _possible_files(command: Command, access: str) -> Iterator[FileAccess]:
    """Treat every word as a possible file, and its parts too, as in `file=@notes` and `HEAD:notes`."""
    options = command["options"]
    not_files = _GIT_NOT_FILES if command["subcommand"] in _GIT_HISTORY and command["name"] == "git" else _NOT_FILES
    prose = {value for flag in not_files & options.keys() for value in options[flag]}
    words = command["words"]
    prose.update(words[at + 1] for at, word in enumerate(words[:-1]) if word in not_files)
    for word in dict.fromkeys([*command["args"], *(value for values in options.values() for value in values)]):
        if word not in prose and "://" not in word:
            parts = _AFTER_MARK.split(word) if " " not in word else []
            # In `git show HEAD:prod.env`, the file need not be on disk.
            make = FileAccess if command["name"] == "git" and access == "read" else possible_file
            yield from (make(part, access) for part in dict.fromkeys([word, *parts]))


def possible_file(word: str, access: str) -> FileAccess:
    return FileAccess(word, access, only_if_exists=bool(_DOTTED_NAME.fullmatch(word)))


def _copies(command: Command, recursive: bool) -> Iterator[FileAccess]:
    name, operands, flags = command["name"], command["args"], command["flags"]
    if folders := command["options"].get("--target-directory"):
        sources, target = operands, folders[-1] + "/"
    elif name == "ln" and len(operands) == 1:
        sources, target = operands, "./"
    elif operands:
        *sources, target = operands
    else:
        return
    for source in sources:
        # A link gives both read and write access to its source.
        yield FileAccess(source, "other" if name == "ln" else "read", recursive)
        if name == "mv" or "--remove-source-files" in flags:
            yield FileAccess(source, "delete" if target == "/dev/null" else "move", True)
        copy = os.path.basename(source if name == "rsync" else source.rstrip("/"))
        if copy in ("", ".", ".."):  # copying a folder's contents may overwrite anything in the target
            yield from (FileAccess(target, "write"), FileAccess(target, "other", True))
        else:
            yield FileAccess(target, "write", recursive, copy)
    if not sources:
        yield FileAccess(target, "write")
    if name == "rsync" and any(flag.startswith("--del") for flag in flags) and "-n" not in flags:
        yield FileAccess(target, "delete", True)


def _find(command: Command) -> Iterator[FileAccess]:
    if "-delete" in command["flags"]:
        yield from (FileAccess(file_access.word, "delete", True) for file_access in found_by(command))


def _dd(command: Command) -> Iterator[FileAccess]:
    for word in command["args"]:
        if word.startswith(("if=", "of=")):
            yield FileAccess(word[3:], "read" if word[0] == "i" else "write")


def _tar(command: Command) -> Iterator[FileAccess]:
    flags, options = command["flags"], command["options"]
    folder = options.get("-C", ["."])[-1]
    yield from (FileAccess(word, "read" if {"-x", "-t"} & {*flags} else "write") for word in options.get("-f", ()))
    access = "write" if "-x" in flags else "delete" if "--remove-files" in flags else "read"
    yield from (FileAccess(os.path.join(folder, word), access, True) for word in command["args"])
    if "-x" in flags:
        yield FileAccess(folder, "write")


def _git(command: Command) -> Iterator[FileAccess]:
    verb, flags, folders = command["subcommand"], command["flags"], command["options"].get("-C", [])
    # Git's own `-C` comes before the subcommand. Some subcommands have one with another meaning.
    before_verb = set(command["words"][: command["words"].index(verb or command["words"][-1])])
    folders = [word for word in folders if word in before_verb]
    check_files(len(folders))
    folder = os.path.join("", *folders)
    if folder:
        yield FileAccess(folder, folder_access(command) or "other")
    options = {flag: values for flag, values in command["options"].items() if flag != "-C"}
    operands = command["args"][2 if verb == "grep" and "-e" not in flags else bool(verb) :]
    found = [FileAccess(word, "write") for word in operands[1:2] if verb == "clone"]
    may_switch = verb == "checkout" and len(operands) == 1 and "--" not in command["words"] and not folder
    only_unstages = "--staged" in flags and "--worktree" not in flags
    if (verb == "restore" and not only_unstages) or (verb == "checkout" and not {"-b", "-B", "--orphan"} & {*flags}):
        found += [FileAccess(word, "other", True, unless_branch=may_switch) for word in operands]
    if verb not in _GIT_NO_CONTENT and not (verb == "rm" and "--cached" in flags):
        access = "read" if verb in _GIT_READS and "--output" not in flags else "other"
        found += _possible_files({**command, "args": operands, "options": options}, access)
    for each in found:
        yield each._replace(word=os.path.join(folder, each.word)) if folder and each.word[:1] not in "~$" else each


def _curl(command: Command) -> Iterator[FileAccess]:
    for word in command["words"][1:]:
        if word.lower().startswith("file:"):
            yield FileAccess("/" + word[5:].lstrip("/"), "read")
        elif attached := re.fullmatch(r"[\w=-]*[@<]([^;]+).*", word):
            yield FileAccess(attached[1], "read")


_SPECIAL = {"find": _find, "dd": _dd, "tar": _tar, "git": _git, "curl": _curl}
