"""A real Redis server of a test's own, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import time
from importlib.util import find_spec


def missing():
    """Why there can be no server here, or `None`."""
    if shutil.which("redis-server") is None:
        return "`redis-server` is not installed"
    return None if find_spec("redis") else "the `redis` package is not installed"


def require_redis():
    import pytest

    if reason := missing():
        (pytest.fail if os.environ.get("GUARDRAILS_REQUIRE_SERVICES") == "1" else pytest.skip)(reason)


class RedisServer:
    def __init__(self, folder, *options):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(folder)]
        self.command += ["--save", "", *options]

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + 20
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError("redis-server did not start")
            time.sleep(0.01)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def client(self):
        import redis

        return redis.Redis.from_url(self.url, decode_responses=True)

    def _answers(self):
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=1) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(100).startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
