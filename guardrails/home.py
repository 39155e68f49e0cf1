"""The folder that holds the default log and state."""

import os
from pathlib import Path

from guardrails.errors import GuardrailsError

_homes: set[str] = set()


class HomeError(GuardrailsError):
    """The folder for the log and state cannot be written."""


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path with `~` expanded. As in a shell, `~name` is left alone if there is no such user."""
    return Path(os.path.expanduser(path))


def home_path() -> Path:
    """The folder's path: `GUARDRAILS_HOME`, or `.guardrails` in the working directory."""
    return user_path(os.environ.get("GUARDRAILS_HOME") or ".guardrails").absolute()


def home_folder(path: Path | None = None) -> Path:
    """Create the folder if needed and return it. A new one is private to its owner and gets a `.gitignore`."""
    folder = path or home_path()
    _homes.add(os.path.realpath(folder))
    try:
        make_folder(folder)
    except OSError as error:
        raise HomeError(
            f"cannot write to `{folder}` ({error.strerror}); set GUARDRAILS_HOME to a folder for the log and state"
        ) from error
    return folder


def make_folder(folder: Path) -> None:
    """Create the folder of a log or a store. A home folder that was deleted gets its `.gitignore` again."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder that is not empty may be a project, so it must not be hidden from git.
    if os.path.realpath(folder) in (*_homes, os.path.realpath(home_path())) and not any(folder.iterdir()):
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
