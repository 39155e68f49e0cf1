"""Loading policies as they are in a git revision."""

import os
import posixpath
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from guardrails.errors import GuardrailsError
from guardrails.policy.files import PACK_PREFIX

MAX_CHECKOUT_BYTES = 256 * 1024 * 1024
_LINK = "120000"


@contextmanager
def located(source: str) -> Iterator[tuple[str, Path | None]]:
    """Give a source for `load_policies`, and its base folder. A `REVISION:PATH` is checked out for the duration.

    As in git, the path starts from the top of the repository, unless it starts with `./` or `../`.
    """
    if source.startswith(PACK_PREFIX) or os.path.exists(os.path.expanduser(source)):
        yield source, None
        return
    revision, _, path = source.partition(":")
    if not revision or ":" not in source or revision.startswith("-"):
        raise GuardrailsError(f"there is no file or folder `{source}`")
    if path.split("/")[0] in (".", ".."):
        path = _git(source, "rev-parse", "--show-prefix").decode().rstrip("\n") + path
    path = posixpath.normpath(path)
    with TemporaryDirectory() as folder:
        _check_out(source, revision, Path(folder))
        if path.startswith(("/", "../")) or path == ".." or not Path(folder, path).exists():
            raise GuardrailsError(f"`{revision}` has no policy at `{path}`, counted from the top of the repository")
        yield path, Path(folder)


def _check_out(source: str, revision: str, folder: Path) -> None:
    """Write every YAML and JSON file and every link, since a policy may include a file from anywhere in the tree."""
    wanted: list[tuple[bool, str, str, int]] = []
    for entry in _git(source, "ls-tree", "-rlz", "--full-tree", revision).split(b"\0")[:-1]:
        details, _, name = os.fsdecode(entry).partition("\t")
        mode, kind, blob, length = details.split()
        if (
            kind == "blob"
            and (mode == _LINK or name.lower().endswith((".yaml", ".yml", ".json")))
            and ".." not in name.split("/")
        ):
            wanted.append((mode == _LINK, name, blob, int(length)))
    if sum(size for *_, size in wanted) > MAX_CHECKOUT_BYTES:
        raise GuardrailsError(
            f"`{revision}` has over {MAX_CHECKOUT_BYTES >> 20} MiB of YAML and JSON; check it out, and give its path"
        )
    wanted.sort()  # links come last, so that no file is written through one
    contents, at = _git(source, "cat-file", "--batch", given="".join(f"{blob}\n" for _, _, blob, _ in wanted)), 0
    for is_link, name, _, size in wanted:
        at = contents.index(b"\n", at) + 1 + size
        content, at, target = contents[at - size : at], at + 1, folder / name
        if target.parent.resolve().is_relative_to(folder.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(os.fsdecode(content)) if is_link else target.write_bytes(content)


def _git(source: str, *arguments: str, given: str = "") -> bytes:
    try:
        return subprocess.run(["git", *arguments], input=given.encode(), capture_output=True, check=True).stdout
    except FileNotFoundError:
        cause = "git is not installed"
    except subprocess.CalledProcessError as error:
        cause = "git says: " + error.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
    raise GuardrailsError(f"`{source}` is neither a file nor a git revision and path; {cause}")
