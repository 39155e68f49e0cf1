"""A server without the SDK, whose one tool returns the JSON text `start + fill * times + end` as its result.

It serves stdio, or given `http`, JSON responses on a loopback port that it prints. Ids come last, as in TypeScript.
"""

import json
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RESULTS = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "raw", "version": "1"}},
    "tools/list": {"tools": [{"name": "give", "inputSchema": {"type": "object"}}]},
}


def reply(request):
    if (result := RESULTS.get(request["method"])) is None:
        args = request["params"]["arguments"]
        text = args["start"] + args.get("fill", "") * args.get("times", 0) + args.get("end", "")
    else:
        text = json.dumps(result)
    return f'{{"result":{text},"jsonrpc":"2.0","id":{request["id"]}}}\n'.encode()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(reply(request))

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    if sys.argv[1:] == ["http"]:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        print(f"serving http://127.0.0.1:{server.server_port}/mcp", file=sys.stderr, flush=True)
        server.serve_forever()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            sys.stdout.buffer.write(reply(request))
            sys.stdout.flush()
