"""Running `guardrails mcp` and its servers as real processes, and talking to them with the SDK's client."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types

from support.shared import ROOT

FAULTY = [sys.executable, str(ROOT / "tests" / "hosts" / "mcp" / "faulty_server.py")]
PROXY = [sys.executable, "-m", "guardrails.cli", "mcp"]
MODES = {"handshake": "legacy", "stateless": "auto"}


def over_stdio(*arguments, cwd=None, **environment):
    words = [*PROXY[1:], *map(str, arguments)]
    return StdioServerParameters(command=PROXY[0], args=words, env=os.environ | environment, cwd=cwd)


@contextmanager
def listening(*command):
    """The URL that a process says it is serving."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stderr if "serving http" in line).split()[-1]
        finally:
            process.terminate()


class Person:
    """Fills in each form with the next of `answers`; `None` declines."""

    def __init__(self):
        self.answers, self.asked = [], []

    async def __call__(self, _context, params):
        self.asked.append(params.message)
        content = self.answers.pop(0)
        return types.ElicitResult(action="decline" if content is None else "accept", content=content)


class Connection:
    """A client for tests that are not async: its methods wait for their results."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __getattr__(self, name):
        return lambda *args, **options: self.portal.call(partial(getattr(self.client, name), *args, **options))

    def text(self, tool, **args):
        return "\n".join(block.text for block in self.call_tool(tool, args).content)

    def history(self):
        return self.call_tool("history").structured_content["result"]

    def tools(self):
        pages = [self.list_tools()]
        while pages[-1].next_cursor:
            pages.append(self.list_tools(cursor=pages[-1].next_cursor))
        return {tool.name: tool for page in pages for tool in page.tools}


@contextmanager
def connected(server, **options):
    client = Client(server, read_timeout_seconds=60, cache=None, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Connection(portal, client)
