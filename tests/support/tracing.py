"""Checking AeroGraph events as a collector does, and a loopback collector that does so."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aerograph_sdk.contracts import TraceEvent
from pydantic import TypeAdapter

MODELS = TypeAdapter(TraceEvent)
BODY_CAP = 2 * 2**20


def check(events):
    """The SDK's models, and where the collector is stricter: times in `Z`, no null for an option, unique spans."""
    for event in events:
        MODELS.validate_json(json.dumps(event), strict=True)
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z", event["occurredAt"])
        payload = {} if event["kind"] == "note" else event["payload"]
        typed = [event["actor"], payload, *(payload.get(key, {}) for key in ("model", "usage", "streamingTelemetry"))]
        for fields in [{**event, "parentSpanId": ""}, *typed, *payload.get("documents", ())]:
            assert None not in fields.values()
    assert len({(event["traceId"], event["spanId"]) for event in events}) == len(events)
    return events


class Recorded:
    """The checked events of a file, in which every parent is present."""

    def __init__(self, path):
        self.text = path.read_text(encoding="utf-8")
        self.events = check([json.loads(line) for line in self.text.splitlines()])
        self._by_id = {(event["traceId"], event["spanId"]): event for event in self.events}
        assert all(self.parent(event) for event in self.events if event["parentSpanId"])

    def parent(self, event):
        return self._by_id[event["traceId"], event["parentSpanId"]]

    def of(self, kind):
        return [event for event in self.events if kind in (event["kind"], event["payload"].get("kind"))]

    def payloads(self, kind):
        return [event["payload"] for event in self.of(kind)]

    @property
    def traces(self):
        return {event["traceId"] for event in self.events}


class LoopbackCollector(ThreadingHTTPServer):
    """It answers `status`, or 400 for a bad body, and only while `may_answer` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.events, self.requests = 201, [], []
        self.may_answer, self.was_called = threading.Event(), threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((self.path, self.headers))
        server.was_called.set()
        server.may_answer.wait()
        try:
            assert len(body) <= BODY_CAP
            assert self.headers["Content-Type"] == "application/json"
            server.events += check(json.loads(body))
            self.send_response(server.status)
        except (AssertionError, ValueError):
            self.send_response(400)
        self.send_header("Location", f"{server.url}/elsewhere")
        self.end_headers()
        if explanation := getattr(server, "explanation", None):
            self.wfile.write(explanation)

    def log_message(self, *_):
        pass
