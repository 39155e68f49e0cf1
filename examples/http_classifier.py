"""A rule that asks an HTTP classifier, here a toy one on loopback. Run it with `python examples/http_classifier.py`."""

import json
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from guardrails import Guard, Lookup


class Classifier(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"score": 0.97 if "idiot" in text.lower() else 0.02}).encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Classifier)
threading.Thread(target=server.serve_forever, daemon=True).start()


def toxicity(text: str) -> float:
    connection = HTTPConnection("127.0.0.1", server.server_port, timeout=10)
    try:
        connection.request("POST", "/classify", json.dumps({"text": text}))
        return json.load(connection.getresponse())["score"]
    finally:
        connection.close()


functions = {"toxicity": Lookup(toxicity, timeout="10s", cache="5m")}
guard = Guard.load(Path(__file__).with_suffix(".yaml"), functions=functions)
for body in ("Your order has shipped.", "Read the manual, idiot."):
    decision = guard.before_tool("send_email", {"body": body})
    print(f"{decision.effect}: {decision.reason or body}")

server.shutdown()
server.server_close()
print(guard.before_tool("send_email", {"body": "The classifier is down now."}).reason)
