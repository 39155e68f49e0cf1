"""Find the commands that a wrapper runs: the `rm` in `sudo rm`, `find -exec rm` or `sh -c rm`."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from guardrails.functions.shell.commands.options import Arguments
from guardrails.functions.shell.commands.programs import CONTAINER_PROGRAMS, SHELLS
from guardrails.functions.shell.parse.syntax import EXPANSION, SPLIT_EXPANSION, Word, literal
from guardrails.functions.shell.parse.words import ASSIGNMENT


class RunCommand(NamedTuple):
    """A program and its arguments, with the `NAME=value` words that come before it."""

    words: Sequence[Word]
    assignments: Sequence[Word] = ()


class RunScript(NamedTuple):
    """Words that a shell joins with spaces and reads as a script."""

    words: Sequence[Word]


class RunStdin(NamedTuple):
    """A program that is read from standard input."""

    shell: bool


class RunUnknown:
    """A command runs, but the text does not reveal which."""


Step = RunCommand | RunScript | RunStdin | RunUnknown
Steps = Iterator[Step]

# A placeholder for the arguments that `xargs` adds. It never appears in the output.
ADDED_ARGUMENTS = Word((("", SPLIT_EXPANSION),))

# For each plain wrapper, the number of operands before the command.
_WRAPPERS = {
    **dict.fromkeys(("sudo", "doas", "pkexec", "env", "time", "coproc", "nice", "ionice", "stdbuf", "setsid"), 0),
    **dict.fromkeys(("nohup", "unshare", "nsenter", "strace", "ltrace", "valgrind", "caffeinate", "xvfb-run"), 0),
    **dict.fromkeys(("sshpass", "command", "builtin", "exec", "busybox", "toybox", "unbuffer", "chronic"), 0),
    **dict.fromkeys(("fakeroot", "proxychains", "torsocks", "noglob", "uvx", "npx", "bunx", "cross-env"), 0),
    **dict.fromkeys(("uv run", "poetry run", "pipenv run", "pdm run", "hatch run", "pipx run", "bundle exec"), 0),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run", "npm exec", "pnpm exec", "pnpm dlx"), 0),
    **dict.fromkeys(("yarn exec", "yarn dlx", "uv tool run"), 0),
    **dict.fromkeys(("timeout", "chrt", "taskset", "chroot", "flock", "gosu", "su-exec", "direnv exec"), 1),
    **dict.fromkeys(("systemd-run", "setpriv", "prlimit", "numactl", "xcrun", "arch", "entr", "dotenv"), 0),
    **dict.fromkeys(("setarch", "rustup run"), 1),
    **dict.fromkeys(("docker run", "docker exec", "podman run", "podman exec", "kubectl exec"), 1),
    **dict.fromkeys(("docker compose run", "docker compose exec"), 1),
}
_INTERPRETERS = {
    "python": ("-c", "-m", "-V", "-h"),
    "node": ("-e", "-p", "-v", "-h", "--test"),
    "perl": ("-e", "-E", "-v"),
    "ruby": ("-e", "-v"),
    "php": ("-r", "-f", "-v"),
}
# Options whose value is handed to a shell.
_SCRIPT_OPTIONS = {
    "su": ("-c",),
    "runuser": ("-c",),
    "script": ("-c",),
    "npx": ("-c",),
    "npm exec": ("-c",),
    "rsync": ("-e",),
    "rg": ("--pre",),
    "sort": ("--compress-program",),
    "tar": ("-I", "--to-command"),
    "mapfile": ("-C",),
    "readarray": ("-C",),
    "git rebase": ("-x",),
    "git push": ("--exec",),
    "git clone": ("-u",),
    "git fetch": ("--upload-pack",),
}
# Settings of git, ssh and tar whose value is handed to a shell.
_SCRIPT_SETTING = re.compile(
    r"(?:alias\.[^=]*|credential\.[^=]*)=!|(?:core\.(?:pager|editor|sshcommand|fsmonitor|askpass)|pager\.[^=]*"
    r"|sequence\.editor|diff\.external|exec)=|(?:proxy|local|remote|knownhosts)command[= ]",
    re.IGNORECASE,
)
_SETTING_OPTIONS = {"git": "-c", "ssh": "-o", "scp": "-o", "tar": "--checkpoint-action"}
_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_STREAM = re.compile(r"^/+(?:dev|proc)/(?!null$)|(?:^|/)(?:stdin|fd/[0-9]+)$")
_HARMLESS_TERMINAL_COMMAND = re.compile(r"-V|-?ls|-?list[\w-]*|capture-pane|has-session|kill-session")
# Programs that run code a bash parser cannot analyse. If options are listed, this applies only when one is given.
_OPAQUE = {
    **dict.fromkeys(("pwsh", "powershell", "cmd", "fc", "sg", "batch"), ()),
    "hash": ("-p",),
    "enable": ("-f",),
    "compgen": ("-C", "-W", "-F"),
}

# The operand after which a program's options end.
OPTIONS_END = {
    **dict.fromkeys(_WRAPPERS, 1),
    **dict.fromkeys((*SHELLS, *_INTERPRETERS, "xargs", "parallel", "watch", "eval", "source", ".", "trap"), 1),
    "ssh": 2,
    "kubectl exec": 2,
    "git bisect": 1,
    "git submodule": 2,
}


def wrapped_steps(name: str, words: Sequence[Word], arguments: Arguments) -> Steps:
    """What the program `name` runs, given the words after its name."""
    key = arguments.key
    for value in arguments.values_of(*_SCRIPT_OPTIONS.get(key, ())):
        yield RunScript([value])
    if name in _SETTING_OPTIONS:
        for value in arguments.values_of(_SETTING_OPTIONS[name]):
            if match := _SCRIPT_SETTING.match(value.text):
                yield RunScript([value.after(match.end())])
            elif value.text.lower().startswith("alias."):
                yield RunUnknown()
    if name in _OPAQUE and (not _OPAQUE[name] or arguments.has(*_OPAQUE[name])):
        yield RunUnknown()
    # In `uv --new-option value run …`, `value` is mistaken for the subcommand.
    if arguments.has_unknown_option and any(f"{key} {word.text}" in _WRAPPERS for word in arguments.operands[1:3]):
        yield RunUnknown()
    if key in _WRAPPERS:
        yield from _wrapped_command(name, words, arguments)
    elif key in _READERS:
        yield from _READERS[key](words, arguments)
    elif name in _INTERPRETERS and not arguments.has(*_INTERPRETERS[name]):
        yield from _script_file(arguments.operands, shell=False)
    elif name in _INTERPRETERS and any(_all_unknown(code) for code in arguments.values_of(*_INTERPRETERS[name])):
        yield RunUnknown()


def _all_unknown(word: Word) -> bool:
    return word.unknown and all(kind >= EXPANSION or not text.strip() for text, kind in word.pieces)


def _check_command_start(words: Sequence[Word], arguments: Arguments, command: Sequence[Word]) -> Steps:
    """Report an unknown command if an unknown option, or a word that may split, makes the command's start uncertain."""
    if (arguments.has_unknown_option and command) or any(word.splits for word in words[: len(words) - len(command)]):
        yield RunUnknown()


def _wrapped_command(name: str, words: Sequence[Word], arguments: Arguments) -> Steps:
    command = arguments.operands[arguments.subcommand_count + _WRAPPERS[arguments.key] :]
    if (name == "command" and arguments.has("-v", "-V")) or (name == "sudo" and arguments.has("-e", "-l")):
        return
    if name == "env" and (split := arguments.values_of("-S")):
        if any("\\" in word.text for word in split):
            yield RunUnknown()
        yield RunScript([literal("env"), *split, *map(_quoted, command)])
        return
    if name == "flock" and command and command[0].text in ("-c", "--command"):
        yield RunScript(command[1:2])
        return
    if command and command[0].text == "-" and name != "env":
        yield RunStdin(shell=False)
        return
    if command and command[0].text in ("-", "--"):
        command = command[1:]
    start = next((index for index, word in enumerate(command) if not _sets_variable(name, word)), len(command))
    assignments, command = command[:start], [*arguments.values_of("--entrypoint")[-1:], *command[start:]]
    # For containers, ignore words before the command that may split: every `-v $PWD:/app` would need approval.
    yield from _check_command_start(command if name in CONTAINER_PROGRAMS else words, arguments, command)
    if command and name == "pnpm" and arguments.has("-c"):
        yield RunScript(command)
    elif command and not (name in CONTAINER_PROGRAMS and command[0].text.startswith("-")):
        yield RunCommand(command, assignments)
    elif name in ("chroot", "unshare", "nsenter", "pkexec") or (name in ("sudo", "doas") and arguments.has("-s", "-i")):
        yield RunStdin(shell=True)


def _sets_variable(wrapper: str, word: Word) -> bool:
    if wrapper in ("time", "coproc"):
        return bool(ASSIGNMENT.match(word.text))
    written = "".join(text for text, kind in word.pieces if kind < EXPANSION)
    return "=" in written and (wrapper in ("env", "cross-env") or (wrapper == "sudo" and written[0] != "/"))


def _quoted(word: Word) -> Word:
    return word if word.unknown else literal("'" + word.text.replace("'", "'\\''") + "'")


def _filled(words: Sequence[Word], placeholder: str) -> list[Word]:
    """The words, with those that hold `placeholder` marked as unknown."""
    return [Word(((word.source, EXPANSION),)) if placeholder in word.text else word for word in words]


def is_script_file(word: Word, *, shell: bool) -> bool:
    """Whether `word` names a script on disk, which is treated like any other program.

    A stream does not count, nor does a shell script whose name is known only at run time.
    """
    return not _STREAM.search(posixpath.normpath(word.text)) and (
        word.has_known_file_name if shell else not word.text.startswith("<(")
    )


def _script_file(operands: Sequence[Word], *, shell: bool) -> Steps:
    if not operands or operands[0].text in _STANDARD_INPUT:
        yield RunStdin(shell)
    elif not is_script_file(operands[0], shell=shell):
        yield RunUnknown()


def _shell(words: Sequence[Word], arguments: Arguments) -> Steps:
    operands = arguments.operands
    if operands and operands[0].text == "-":
        operands = operands[1:]
    yield from _check_command_start(words, arguments, operands)
    if not set(arguments.values_of("-o", "-O")).issubset(words):
        yield RunUnknown()  # in `-oc pipefail`, shells differ on what belongs to `-o`
    if arguments.has("--rcfile"):
        yield from _script_file(arguments.values_of("--rcfile"), shell=True)
    if arguments.has("-c"):
        yield RunScript(operands[:1])
    elif (
        arguments.has("-i")
        or any(word.text.startswith("+") for word in words)
        or not arguments.has("--version", "--help", "-n")
    ):
        yield from _script_file([] if arguments.has("-s") else operands, shell=True)


def _source(_: Sequence[Word], arguments: Arguments) -> Steps:
    return _script_file(arguments.operands, shell=True)


def _eval(_: Sequence[Word], arguments: Arguments) -> Steps:
    yield RunScript(arguments.operands)


def _trap(_: Sequence[Word], arguments: Arguments) -> Steps:
    if arguments.operands and arguments.operands[0].text != "-":
        yield RunScript(arguments.operands[:1])


def _alias(_: Sequence[Word], arguments: Arguments) -> Steps:
    for word in arguments.operands:
        if "=" in word.text or word.unknown:
            yield RunUnknown()  # an alias can change the meaning of every later command
            yield RunScript([word.after(word.text.find("=") + 1)])


def _at(_: Sequence[Word], arguments: Arguments) -> Steps:
    return _script_file(arguments.values_of("-f"), shell=True)


def _terminal(words: Sequence[Word], _: Arguments) -> Steps:
    """`tmux` and `screen` can start shells and send them input, so only their known harmless forms pass."""
    if not words or any(";" in word.text for word in words) or not _HARMLESS_TERMINAL_COMMAND.fullmatch(words[0].text):
        yield RunUnknown()


def _su(words: Sequence[Word], arguments: Arguments) -> Steps:
    if arguments.has("-u"):
        yield RunCommand(arguments.operands)
    elif arguments.has("-s") or any(word.text == "--" for word in words):
        yield RunUnknown()
    elif not arguments.has("-c", "--help", "--version"):
        yield RunStdin(shell=True)


def _watch(words: Sequence[Word], arguments: Arguments) -> Steps:
    yield from _check_command_start(words, arguments, arguments.operands)
    yield RunCommand(arguments.operands) if arguments.has("-x") else RunScript(arguments.operands)


def _ssh(words: Sequence[Word], arguments: Arguments) -> Steps:
    if command := arguments.operands[1:]:
        yield from _check_command_start(words, arguments, command)
        yield RunScript(command)
    elif arguments.operands and not (arguments.operands[0].text.startswith("git@") or arguments.has("-N", "-G", "-O")):
        yield RunStdin(shell=True)


def _xargs(words: Sequence[Word], arguments: Arguments) -> Steps:
    command = arguments.operands or [literal("echo")]
    yield from _check_command_start(words, arguments, arguments.operands)
    placeholders = [word.text for word in arguments.values_of("-I", "-i", "-J")[-1:]] or ["{}"] * arguments.has("-i")
    if placeholders:
        command = _filled(command, placeholders[0])
    yield RunCommand([*command, ADDED_ARGUMENTS])


def _parallel(words: Sequence[Word], arguments: Arguments) -> Steps:
    operands = arguments.operands
    end = next((index for index, word in enumerate(operands) if word.text.startswith(":::")), len(operands))
    yield from _check_command_start(words, arguments, operands)
    if not end or "{" in operands[0].text.partition(" ")[0] or arguments.has("-I"):
        yield RunUnknown()
    yield RunScript([*operands[:end], literal('"$@"')])


def _find(_: Sequence[Word], arguments: Arguments) -> Steps:
    for action in arguments.actions:
        yield RunCommand(_filled(action, "{}"))


def _git_bisect(_: Sequence[Word], arguments: Arguments) -> Steps:
    if [word.text for word in arguments.operands[1:2]] == ["run"]:
        yield RunCommand(arguments.operands[2:])


def _git_submodule(_: Sequence[Word], arguments: Arguments) -> Steps:
    if [word.text for word in arguments.operands[1:2]] == ["foreach"]:
        command = arguments.operands[2:]
        yield RunScript([*command[:1], *map(_quoted, command[1:])])


_READERS: dict[str, Callable[[Sequence[Word], Arguments], Steps]] = {
    **dict.fromkeys(SHELLS, _shell),
    "source": _source,
    ".": _source,
    "eval": _eval,
    "trap": _trap,
    "alias": _alias,
    "at": _at,
    "tmux": _terminal,
    "screen": _terminal,
    "su": _su,
    "runuser": _su,
    "watch": _watch,
    "ssh": _ssh,
    "xargs": _xargs,
    "parallel": _parallel,
    "find": _find,
    "git bisect": _git_bisect,
    "git submodule": _git_submodule,
}
