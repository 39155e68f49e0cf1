"""A real PostgreSQL server of a test's own, on a free loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def missing():
    """Why there can be no server here, or `None`."""
    if programs() is None:
        return "PostgreSQL is not installed"
    return None if find_spec("psycopg") else "the `psycopg` package is not installed"


def require_postgres():
    import pytest

    if reason := missing():
        (pytest.fail if os.environ.get("GUARDRAILS_REQUIRE_SERVICES") == "1" else pytest.skip)(reason)


class PostgresServer:
    def __init__(self, *settings):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://app:hunter2@127.0.0.1:{self.port}/postgres"
        self.settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *settings]

    def start(self):
        command = [programs() / "postgres", "-D", "data", *(f"--{setting}" for setting in self.settings)]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self.how)
        deadline = time.monotonic() + 30
        while subprocess.call([programs() / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError("postgres did not start")
            time.sleep(0.02)

    def stop(self):
        """Stop as in a crash, with no checkpoint."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def sql(self, query):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def __enter__(self):
        # The server refuses to run as root, and another user cannot enter pytest's own temporary folders.
        self.folder = Path(tempfile.mkdtemp(prefix="guardrails-postgres-"))
        self.how = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        (self.folder / "password").write_text("hunter2")
        if os.geteuid() == 0:
            self.how["user"] = "nobody"
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        options = ["-D", "data", "-U", "app", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale"]
        subprocess.run([programs() / "initdb", *options], check=True, **self.how)
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)
