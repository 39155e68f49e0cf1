"""The decision service on a loopback port: in a thread around a given guard, or as the real command."""

import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from guardrails.server import listener
from guardrails.server.access import Access
from guardrails.server.app import Application
from guardrails.server.messages import Service
from guardrails.server.tokens import Identity, Tokens

POLICY = """
name: shop
state:
  refunded: {type: sum, from: {tool: refund, value: args.amount}}
rules:
  - {id: no-delete, tool: delete_all, effect: deny, reason: never}
  - {id: big, tool: refund, when: args.amount > 100, effect: ask, reason: refunds over 100 need a person}
  - id: huge
    tool: refund
    when: args.amount > 5000
    effect: ask
    reason: refunds over 5,000 need two managers
    approvers: {when: approver.role == "manager", count: 2}
  - {id: cap, tool: search, when: args.limit > 20, effect: rewrite, set: {args.limit: 20}}
"""


class Running:
    def __init__(self, guard, home, log=None, **access):
        self.guard, self.tokens, self._clients = guard, Tokens(home), []
        self.app = Application(Service(guard, Access(self.tokens, **access), log))
        listening = listener.listen("127.0.0.1", 0)
        self.port = listening.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        config = listener.configure(lambda: self.app, log_config=None)
        config.lifespan = "off"  # the guard is the caller's to close
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listening],), daemon=True)
        self._thread.start()

    def token(self, *can, name="someone", **fields):
        return self.tokens.add(Identity({"id": name, **fields}, list(can)))

    def client(self, *can, **person):
        """With no permissions, an anonymous one."""
        self._clients.append(client(self.url, self.token(*can, **person) if can else None))
        return self._clients[-1]

    def close(self):
        for each in self._clients:
            each.close()
        self._server.should_exit = True
        self._thread.join()
        self.tokens.close()


def client(url, token=None):
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)


def guardrails(*arguments):
    command = [sys.executable, "-m", "guardrails.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@contextmanager
def command(*arguments):
    """Yields the process, with its `url`."""
    line = [sys.executable, "-m", "guardrails.cli", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (found := re.search(r"serving (\S+);", said)):
                said += (more := process.stderr.readline())
                assert more, said
            process.url = found[1]
            yield process
        finally:
            process.terminate()


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.05)
