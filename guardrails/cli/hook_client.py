"""The thin client of `guardrails hook`: it hands the event to a resident process, which it starts if there is none.

This runs for every hook event, so it imports only built-in modules that are quick to load.
"""

import _socket
import marshal
import os
import select
import sys
import time
from _blake2 import blake2b  # `hashlib` would load OpenSSL

SOCKET_FOLDER = "run"
IDLE_VARIABLE = "GUARDRAILS_HOOK_IDLE"
READY = b"+"
GRACE_SECONDS = 2
_MAX_EVENT_BYTES = 64 * 1024 * 1024
_BUSY_SECONDS = 0.3  # about what it costs to judge the event here instead
# These are read when the package or the policies are loaded, so a process serves only one value of each.
_LOADED_VARIABLES = ("GUARDRAILS_", "PYTHON", "HOME", "TZ", "LANG", "LC_", "SSL_")


def run(arguments: list[str]) -> int | None:
    """The exit code, or `None` if the event is still to be judged, from `sys.stdin`.

    Only a command line like the printed one, with `--home` and `--timeout`, gets a resident process.
    """
    try:
        home, timeout = (arguments[arguments.index(option) + 1] for option in ("--home", "--timeout"))
        seconds = float(timeout)
    except (ValueError, IndexError):
        return None
    is_event = all(
        word.startswith(("--policy", "--home", "--timeout", "--state", "--context")) for word in arguments[::2]
    )
    if not (is_event and os.name == "posix" and os.path.isabs(home) and 0 < seconds < 1e6):
        return None
    if os.environ.get(IDLE_VARIABLE) == "0":
        return None
    deadline = time.monotonic() + seconds
    if (event := _read_stdin(deadline)) is None:
        return _fail(b"", home, f"it took more than {seconds:g} s")
    try:
        request = marshal.dumps((event, dict(os.environb), os.getcwd(), deadline))
        connection = _ready_connection(home, arguments, deadline)
    except OSError:
        import io

        sys.stdin = io.TextIOWrapper(io.BytesIO(event))
        return None
    # From here on the event may have been counted, so a failure must block, and not judge it again.
    try:
        connection.settimeout(max(deadline - time.monotonic(), 0) + GRACE_SECONDS)
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        code, out, err = marshal.loads(receive_all(connection))
    except (OSError, EOFError, ValueError):
        return _fail(event, home, "its resident process gave no answer")
    print(err, end="", file=sys.stderr, flush=True)
    print(out, end="", flush=True)
    return int(code)


def receive_all(connection: _socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def _fail(event: bytes, home: str, cause: str) -> int:
    from guardrails.cli.commands import hook

    return hook.fail(event, home, cause)


def _read_stdin(deadline: float) -> bytes | None:
    data = bytearray()
    while select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
        data += (chunk := os.read(0, 1 << 20))
        if not chunk or len(data) > _MAX_EVENT_BYTES:
            return bytes(data)
    return None


def _ready_connection(home: str, arguments: list[str], deadline: float) -> _socket.socket:
    """A connection to a process that is free to judge now. Raises `OSError` if there is none."""
    folder, start = os.path.join(home, SOCKET_FOLDER), os.getcwd()
    if not os.path.isdir(folder):
        os.mkdir(folder, 0o700)
    os.chdir(folder)  # a socket's address is limited to about 100 bytes, so it is given as a relative path
    try:
        status = os.stat(".")
        if status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise PermissionError("other users can reach the socket folder")
        name = _socket_name(arguments)
        try:
            connection = _connect(name)
        except (FileNotFoundError, ConnectionRefusedError):
            connection = _start_server(name, arguments)
            connection.settimeout(max((deadline - time.monotonic()) / 2, _BUSY_SECONDS))
    finally:
        os.chdir(start)
    if connection.recv(1) != READY:
        raise ConnectionResetError("the resident process has retired")
    return connection


def _socket_name(arguments: list[str]) -> str:
    """Differs for each installation, command line and view of the file system."""
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_LOADED_VARIABLES))
    namespaces = [os.readlink(link) for kind in ("mnt", "net") if os.path.islink(link := f"/proc/self/ns/{kind}")]
    place = (sys.executable, sys.path, __file__, os.uname().nodename, namespaces, os.getgroups())
    return blake2b(ascii((arguments, variables, place)).encode(), digest_size=12).hexdigest() + ".sock"


def _connect(name: str) -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(_BUSY_SECONDS)
    connection.connect(name)
    return connection


def _start_server(name: str, arguments: list[str]) -> _socket.socket:
    import fcntl

    from guardrails.cli import hook_server

    lock = os.open(".", os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            return _connect(name)  # another client may have started one in the meantime
        except (FileNotFoundError, ConnectionRefusedError):
            hook_server.start(name, arguments)
            return _connect(name)
    finally:
        os.close(lock)
