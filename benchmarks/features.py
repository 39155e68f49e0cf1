"""Each feature through each host, on small and large results: `python -m benchmarks.features [HOST]`.

The hosts are the contract suite's drivers. A figure far above the others in its column is a gap to look into.
"""

import itertools
import sys
import tempfile
import time
import warnings
from pathlib import Path

from benchmarks.harness import ROOT, agentdojo_traces, duration, policy_file, table
from guardrails import Guard, Lookup
from guardrails.host import as_text
from guardrails.host.testing.driver import Script, ToolUse, Turn

CALLS = 5
ROUNDS = 8
SIZES = (300, 100_000)
DENY = {"tool": "read_inbox", "effect": "deny"}
BASELINE = {"rules": [DENY | {"id": "page", "when": "args.page > 1000"}]}
FEATURES = {
    "Masking": {"include": ["pack:secrets", "pack:pii"]},
    "Placeholders": {"placeholders": {"kinds": ["email", "phone"]}},
    "Untrusted content": {
        "include": [{"use": "pack:untrusted-content", "with": {"tools": {"send_email": {"to": "address"}}}}]
    },
    "A budget": {
        "state": {"pages": {"type": "sum", "per": "session", "from": {"tool": "read_inbox", "value": "args.page"}}},
        "rules": [DENY | {"id": "budget", "when": "state.pages > 1000"}],
    },
    "A lookup": {"rules": [DENY | {"id": "limit", "when": "args.page > limit('acme')"}]},
}
NUMBERS = itertools.count()


class Inbox(Script):
    text = ""

    @property
    def tools(self):
        def read_inbox(page: int) -> str:
            """Read mail."""
            return f"page {next(NUMBERS)}: {self.text}"  # new each time, so that no cache has seen it

        def send_email(to: str) -> str:
            """Send mail."""
            return "sent"

        return [read_inbox, send_email]


def start(driver, policy, text, folder):
    turns = [*(Turn(calls=(ToolUse("read_inbox", {"page": page}),)) for page in range(CALLS)), Turn("done")]
    script, name, path = Inbox(turns), next(NUMBERS), policy_file({"name": "mail", **policy})
    script.text = text
    storage = {"audit": folder / f"{name}.jsonl", "state": folder / f"{name}.db"}
    guard = Guard.load(path, functions={"limit": Lookup(lambda _: 1000, cache="60s")}, **storage)
    return driver(guard, script), script


def seconds_per_call(host, script):
    script.requests.clear()
    started = time.perf_counter()
    answer = host.send("Read my mail.", session=f"s{next(NUMBERS)}", user="u1", stream=False).answer
    seconds = time.perf_counter() - started
    assert answer == "done", answer
    assert all(str(result.value).startswith("page") for result in script.requests[-1].results)
    return seconds / CALLS


def row(driver, text, folder):
    hosts = [start(driver, policy, text, folder) for policy in (BASELINE, *FEATURES.values())]
    base, *times = map(min, zip(*([*itertools.starmap(seconds_per_call, hosts)] for _ in range(ROUNDS)), strict=True))
    for host, _ in hosts:
        host.close()
    return [driver.name, duration(base), *(f"{(each - base) * 1000:+.2f} ms" for each in times)]


def main(wanted):
    sys.path.insert(0, str(ROOT / "tests"))
    from support.drivers import all_drivers

    mail = "\n".join(dict.fromkeys(as_text(call["result"]) for trace in agentdojo_traces() for call in trace["calls"]))
    drivers = [each for each in all_drivers() if wanted in each.name]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for size in SIZES:
            rows = [row(driver, mail[:size], Path(folder)) for driver in drivers]
            table(f"Time for each call, with results of {size:,} characters", ["Host", "One rule", *FEATURES], rows)


if __name__ == "__main__":
    main("".join(sys.argv[1:]))
