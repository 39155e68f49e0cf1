"""Run the real Claude Code client against a scripted model.

The client runs in a network namespace that has only loopback, with an empty environment and a throwaway HOME. This
file is also the program inside that namespace: it serves the mock of the Messages API and drives the client. The
client really runs the scripted commands, so they must be harmless.
"""

import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

# The PID namespace ends whatever the client started, the resident hook process included.
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
ISOLATED = [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
SYSTEM = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}


@dataclass
class Run:
    requests: list
    """The `messages` of each request that the model got."""
    questions: list
    """The permission prompts that the person was shown."""
    output: list
    """Everything that the client printed."""

    @property
    def seen(self):
        """All the text that reached the model."""
        return json.dumps(self.requests)

    @property
    def shown(self):
        return json.dumps(self.output)


@cache
def why_unavailable():
    try:
        done = subprocess.run([*ISOLATED, "true"], env=SYSTEM, capture_output=True, text=True)
    except OSError as error:
        return str(error)
    return done.stderr.strip() or "unshare failed" if done.returncode else None


def run_client(home, project, replies, prompts=("go",), turns=None, approve=True, arguments=()):
    """`replies` maps a word of a conversation's first message to the model's replies in that conversation.

    A reply is a text, or a list of `(tool, input)`. After the last one the model says "done". Each prompt is sent when
    the turn before it has ended, and the run is over after `turns` turns; a background task's report starts one too.
    """
    job = {"replies": replies, "prompts": prompts, "turns": turns or len(prompts), "approve": approve}
    job |= {"home": str(home), "command": [_client_path(), *arguments]}
    options = {"cwd": project, "env": SYSTEM, "capture_output": True, "text": True, "timeout": 120}
    done = subprocess.run([*ISOLATED, sys.executable, "-I", __file__], input=json.dumps(job), **options)
    assert done.returncode == 0, done.stderr
    return Run(**json.loads(done.stdout))


def _client_path():
    return str(Path(find_spec("claude_agent_sdk").origin).with_name("_bundled") / "claude")


class _MockModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count_tokens" in self.path:
            return self._send("application/json", json.dumps({"input_tokens": len(json.dumps(request)) // 4}))
        self.server.requests.append(request["messages"])
        first = json.dumps(request["messages"][0]) if request.get("tools") else ""  # a side call has no tools
        script = next((replies for word, replies in self.server.replies.items() if word in first), [])
        events = _stream(script.pop(0) if script else "done", request["model"])
        return self._send(
            "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        )

    def _send(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _stream(reply, model):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{os.urandom(8).hex()}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    is_text = isinstance(reply, str)
    for index, part in enumerate([reply] if is_text else reply):
        if is_text:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        else:
            block = {"type": "tool_use", "id": f"toolu_{os.urandom(8).hex()}", "name": part[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part[1])}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn" if is_text else "tool_use"}, "usage": usage}
    yield {"type": "message_stop"}


def _drive(job):
    links = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    assert [link["ifname"] for link in links] == ["lo"], "the client must not run where it can reach a network"
    server = ThreadingHTTPServer(("127.0.0.1", 0), _MockModel)
    server.requests, server.replies = [], job["replies"]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {
        "HOME": job["home"],
        "TMPDIR": job["home"],
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }
    command = [*job["command"], "-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
    command += ["--permission-prompt-tool", "stdio"]
    client = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    deadline = threading.Timer(60, client.kill)
    deadline.daemon = True
    deadline.start()

    def send(message):
        print(json.dumps(message), file=client.stdin, flush=True)

    def send_prompt():
        if job["prompts"]:
            send({"type": "user", "message": {"role": "user", "content": job["prompts"].pop(0)}})

    questions, output = [], []
    send_prompt()
    for message in map(json.loads, client.stdout):
        output.append(message)
        if message["type"] == "control_request":
            questions.append(question := message["request"])
            allow = {"behavior": "allow", "updatedInput": question["input"]}
            answer = allow if job["approve"] else {"behavior": "deny", "message": "the user declined"}
            response = {"subtype": "success", "request_id": message["request_id"], "response": answer}
            send({"type": "control_response", "response": response})
        elif message["type"] == "result":
            if sum(each["type"] == "result" for each in output) == job["turns"]:
                return {"requests": server.requests, "questions": questions, "output": output}
            send_prompt()
    raise SystemExit(f"the client stopped early, after: {json.dumps(output[-5:])}")


if __name__ == "__main__":
    json.dump(_drive(json.load(sys.stdin)), sys.stdout)
