"""Find policy files and packs."""

import errno
import os
import stat
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from guardrails.cel.errors import suggest

PACK_PREFIX = "pack:"
_SUFFIXES = (".yaml", ".yml")


def shipped_policies() -> Path:
    """The folder of the examples and packs that come with the library."""
    package = find_spec("guardrails.policies")
    assert package is not None
    return Path(str(package.origin)).parent


def pack_path(reference: str) -> Path:
    """Return the file for `pack:NAME`. Raises `LookupError(message, advice)`."""
    name = reference.removeprefix(PACK_PREFIX).strip()
    shipped = shipped_policies()
    packs = {path.stem: path for path in [*policy_files(shipped / "packs"), shipped / "coding-agent.yaml"]}
    if name not in packs:
        raise LookupError(f"there is no pack `{name}`", suggest(name, packs) or f"the packs are {', '.join(packs)}")
    return packs[name]


def is_test_file(path: Path) -> bool:
    return path.stem.lower().endswith("_test")


def policy_files(folder: Path) -> list[Path]:
    return [path for path in yaml_files(folder) if not is_test_file(path)]


def yaml_files(folder: Path) -> list[Path]:
    """Return the non-hidden YAML files below `folder`, sorted. Raises `OSError` if a folder cannot be listed."""
    return sorted(_below(folder, set()))


def _below(folder: Path, visited: set[str]) -> Iterator[Path]:
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if _is_folder(path):
            yield from _below(path, visited)
        elif path.suffix.lower() in _SUFFIXES:
            yield path


def _is_folder(path: Path) -> bool:
    """From Python 3.14, `Path.is_dir` is false where permission is denied, which would skip a folder's policies."""
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):  # a broken link
            raise
        return False
