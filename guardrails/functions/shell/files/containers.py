"""Tell the paths inside a container from the paths of this machine."""

import posixpath
import re
from typing import NamedTuple

from guardrails.functions.shell.commands.command_list import Command

_MOUNT_FIELD = re.compile(r"(?:^|,)(?:(source|src)|target|dst|destination)=([^,]*)")


class Container(NamedTuple):
    mounts: list[tuple[str, str]]  # the folder in the container and the one on this machine, deepest first
    folder: str  # the working folder, if the command sets it
    is_throwaway: bool  # whether it is a new container that shares nothing but `mounts`

    def host_path(self, word: str) -> str | None:
        """The word as a path of this machine, or `None` if it is the container's own.

        With no working folder, a relative path counts as the project's, which is what containers usually mount.
        """
        path = posixpath.join(self.folder, word)
        if not path.startswith(("/", "~")):
            return None if self.is_throwaway and not self.mounts else word
        path = posixpath.normpath(path)
        for inside, outside in self.mounts:
            if (path + "/").startswith(inside + "/"):
                return outside + path[len(inside) :]
            if inside.startswith(path.rstrip("/") + "/"):
                return outside  # the path holds the whole mount
        return None


def container_of(command: Command) -> Container:
    """The container that a command such as `docker run` or `kubectl exec` runs its inner command in."""
    options = command["options"]
    pairs = [volume.split(":")[:2] for volume in options.get("-v", ()) if ":" in volume]
    for mount in options.get("--mount", ()):
        fields = {bool(is_source): value for is_source, value in _MOUNT_FIELD.findall(mount)}
        pairs += [[fields[True], fields[False]]] if len(fields) == 2 else []
    mounts = [(inside.rstrip("/"), outside) for outside, inside in pairs if outside.startswith((*"/.~$`",))]
    shares = len(mounts) < len(pairs) or {"--privileged", "--device", "--volumes-from", "--pid"} & {*command["flags"]}
    is_new = (
        command["name"] in ("docker", "podman")
        and "run" in command["args"][:2]
        and "compose" not in command["args"][:1]
    )
    return Container(sorted(mounts, reverse=True), options.get("-w", [""])[-1], is_new and not shares)
