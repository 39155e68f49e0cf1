"""What git's own files say about a folder. Git is never run, and nothing is cached."""

import os
import time
from contextlib import suppress
from pathlib import Path

NEW_FOR_SECONDS = 3600
MAX_ENTRIES = 2_000
_PLAIN_INDEX = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")  # version 4 compresses its paths


def checkout_of(folder: str) -> str | None:
    """The top folder of the checkout that holds `folder`."""
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def _git_folder(checkout: str) -> Path:
    """The `.git` folder, or for a worktree the folder that its `.git` file points to."""
    git = Path(checkout, ".git")
    return Path(checkout, os.fsdecode(git.read_bytes().removeprefix(b"gitdir:").strip())) if git.is_file() else git


def related_checkouts(folder: str) -> list[str]:
    """The checkout that holds `folder`, its main checkout if it is a worktree, and the checkouts beside either.

    The home folder and hidden folders are left out: a repository there holds settings or passwords, not a project.
    """
    folder = os.path.realpath(os.path.expanduser(folder))
    home = Path(os.path.realpath(os.path.expanduser("~")))
    checkout = checkout_of(folder)
    found = [checkout if checkout and not home.is_relative_to(checkout) else folder]
    with suppress(OSError):
        git = _git_folder(found[0]).resolve()
        if git.parts[-3:-1] == (".git", "worktrees") and not home.is_relative_to(git.parents[2]):
            found.append(str(git.parents[2]))
    for parent in dict.fromkeys(map(os.path.dirname, found)):
        with suppress(OSError), os.scandir(parent) as entries:
            found += [
                entry.path
                for entry in entries
                if entry.name[0] != "." and not entry.is_symlink() and os.path.lexists(f"{entry.path}/.git")
            ]
    return [path for path in dict.fromkeys(found) if not home.is_relative_to(path)]


def has_branch(folder: str, name: str) -> bool:
    """Whether the checkout that holds `folder` has a local branch of that name."""
    if (checkout := checkout_of(folder)) is None or ".." in name:
        return False
    try:
        git = _git_folder(checkout)
        git = git.parents[1] if git.parent.name == "worktrees" else git
        ref = f"refs/heads/{name}"
        return (git / ref).is_file() or os.fsencode(f" {ref}\n") in (git / "packed-refs").read_bytes()
    except OSError:
        return False


def is_new_and_untracked(folder: str) -> bool:
    """Whether `folder` is in a checkout, git tracks nothing in it, and all of it was written in the last hour."""
    folder = os.path.realpath(folder)
    checkout = checkout_of(folder)
    if checkout is None or checkout == folder or ".git" in Path(folder).parts:
        return False
    if not folder[len(checkout) :].isascii():
        return False  # the index may spell an accent in another way
    try:
        git = _git_folder(checkout)
        index = (git / "index").read_bytes()
        name = os.fsencode(os.path.relpath(folder, checkout)).lower()
        if not index.startswith(_PLAIN_INDEX) or any(git.glob("sharedindex.*")) or name + b"/" in index.lower():
            return False
        status = os.stat(folder)
        # Renaming a folder changes its ctime alone. One that was moved here may hold tracked files.
        return status.st_ctime <= status.st_mtime and _all_written_since(folder, time.time() - NEW_FOR_SECONDS)
    except OSError:
        return False


def _all_written_since(folder: str, start: float) -> bool:
    paths = [Path(folder)]
    for path in paths:
        if len(paths) > MAX_ENTRIES or path.name == ".git" or path.lstat().st_mtime < start:
            return False
        if path.is_dir() and not path.is_symlink():
            paths += path.iterdir()
    return True
