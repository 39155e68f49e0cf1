"""Recognise a destructive verb in the subcommand of any program, as in `rclone purge` or `artisan migrate:fresh`."""

import re
from itertools import pairwise

from guardrails.functions.shell.commands.command_list import Command
from guardrails.functions.shell.commands.programs import INTERPRETERS, SHELLS

_DESTRUCTIVE = frozenset(
    """delete del destroy drop purge wipe erase truncate terminate flush flushall flushdb prune nuke obliterate teardown
    rm rmi rmr rb remove forget revoke uninstall expunge deregister decommission deprovision undeploy dropdb dropall
    deletefile deleteall resetdb""".split()
)
# These are destructive only beside a word for stored data: `db reset` is, and `config reset` is not.
_DESTRUCTIVE_FOR_DATA = frozenset(
    "reset fresh refresh clean clear rollback down downgrade revert undo redo recreate empty".split()
)
_DATA = frozenset(
    """db database databases pg sql d1 migrate migration migrations schema ecto data table tables collection index
    indices queue queues stream topic bucket cluster volume volumes storage""".split()
)
# What follows one of these is a name or a search term.
_HARMLESS = frozenset(
    """get list ls show describe view status find grep help explain info inspect diff test tests bench lint check checks
    checkout add create new generate g make makemigrations sqlmigrate revision install i start completion man
    can why""".split()
)
# So is what follows one of these, except in a cloud's program, where they name a service: `aws logs delete-log-group`.
_HARMLESS_OR_SERVICE = frozenset("log logs search query build doc docs cache caches".split())
_ALL_HARMLESS = _HARMLESS | _HARMLESS_OR_SERVICE
_CLOUDS = frozenset("aws az gcloud".split())
_TEXT_OPTIONS = frozenset("-m --message --name --title --label --branch -k --filter --grep".split())
_DESTRUCTIVE_FLAG = re.compile(r"--(?:(?:delete|drop|purge|destroy|wipe)(?:-[\w-]+)?|accept-data-loss|force-reset)")

# Programs whose operands are files, text or names, and those that `groups.py` describes in full.
TAKE_NAMES = SHELLS | frozenset(
    """cd pushd popd ls tree stat file du df cat tac nl head tail less more bat cut paste join comm diff cmp sort uniq
    wc tr echo printf mkdir rmdir touch cp mv rm ln chmod chown tee find fd grep egrep fgrep rg ag ack sed awk gawk jq
    yq tar zip unzip gzip rsync scp basename dirname realpath readlink which type whereis man info tldr help whatis
    apropos test [ export declare local readonly unset set read source . alias trap eval kill pkill pgrep ps vi vim nvim
    nano code open pytest py.test unittest jest vitest mocha rspec phpunit tox nox ctest playwright cypress mypy ruff
    black flake8 pylint pydoc eslint prettier tsc go gofmt rustc gcc g++ cc clang javac patch curl wget claude
    isort venv""".split()
)
_DESCRIBED = frozenset(
    """git hg svn jj docker podman docker-compose podman-compose psql mysql mariadb sqlite3 duckdb guardrails
    tmux screen""".split()
)
# These run another command, which is judged by itself.
_WRAPPERS = frozenset("sudo doas env time timeout nice nohup command exec xargs watch ssh npx bunx uvx".split())
# For these, removing means uninstalling a dependency, which is easy to undo.
_PACKAGE_MANAGERS = frozenset(
    """npm pnpm yarn bun deno pip pip3 pipx uv poetry pdm pipenv hatch conda mamba micromamba cargo rustup gem bundle
    composer dotnet brew mise asdf nvm pyenv flutter dart pod pre-commit lefthook husky""".split()
)
_UNINSTALLING = frozenset("remove rm uninstall prune purge".split())

_MAX_OPERANDS = 5
_NAME = re.compile(r"[A-Za-z][\w:.-]{0,60}")
_FILE_NAME = re.compile(r"\.(?:\w{1,3}|json|yaml|toml|html|java)$")
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+")


def destructive_verb(command: Command, program: str) -> str | None:
    """The command up to its destructive verb, or `None` if it has none."""
    operands = command["args"]
    if not program or program in TAKE_NAMES or program in _DESCRIBED or program in _WRAPPERS:
        return None
    if program in INTERPRETERS and program not in _PACKAGE_MANAGERS:
        # The script or module is the real program. Inline code has none, and a test runner takes the names of tests.
        module = command["options"].get("-m", [])[:1]
        program, *operands = [*module, *operands] or [""]
        if program in TAKE_NAMES or "test" in program or program in ("", "-") or {"-c", "-e"} & {*command["options"]}:
            return None
    values = {word for flag, word in pairwise(command["words"]) if flag[:1] == "-"}
    texts = {word for flag, word in pairwise(command["words"]) if flag in _TEXT_OPTIONS and word not in _DESTRUCTIVE}
    harmless = _HARMLESS if program in _CLOUDS else _ALL_HARMLESS
    seen: list[str] = []
    for operand in operands[:_MAX_OPERANDS]:
        if operand in texts or not _NAME.fullmatch(operand) or _FILE_NAME.search(operand):
            continue
        for word in map(str.lower, _WORD.findall(operand)):
            if word in harmless and not (operand in values or (word == "test" and seen[-1:] == ["db"])):
                return None
            seen.append(word)
            if (word in _DESTRUCTIVE and not (word in _UNINSTALLING and program in _PACKAGE_MANAGERS)) or (
                _DESTRUCTIVE_FOR_DATA.intersection(seen) and _DATA.intersection(seen)
            ):
                named = [each for each in operands[: operands.index(operand)] if each.isalnum() and each not in values]
                return " ".join([program, *named, operand])
    if program in _PACKAGE_MANAGERS:
        return None
    return next((f"{program} {flag}" for flag in command["flags"] if _DESTRUCTIVE_FLAG.fullmatch(flag)), None)
