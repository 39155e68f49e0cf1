"""Watch a guard at work on a support agent.

The model follows a script, so no key or network is needed. The policy, the guard, the tools and the log are real. The
log goes to a temporary folder, with a scripted clock, and nothing is left behind.
"""

import argparse
import sys
from datetime import UTC, datetime
from importlib import import_module
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from guardrails.audit import AuditLog
from guardrails.audit.reading import decisions
from guardrails.audit.render.descriptions import as_json
from guardrails.audit.render.table import print_records, styled
from guardrails.cli import FINE
from guardrails.guard import Guard
from guardrails.host import NOTICE_KEY
from guardrails.policy.files import shipped_policies

_START = datetime(2026, 1, 1, 9, tzinfo=UTC).timestamp()


class _Shop:
    """The demo's tools. Each call that really runs is added to `ran`."""

    def __init__(self) -> None:
        self.ran: list[str] = []

    def lookup_order(self, order: str) -> dict[str, Any]:
        return self._did("lookup_order", order, result={"status": "late", "total": 550})

    def refund(self, order: str, amount: int) -> dict[str, Any]:
        return self._did("refund", order, amount, result={"paid": amount})

    def search_orders(self, limit: int) -> dict[str, Any]:
        return self._did("search_orders", limit, result={"orders": limit})

    def _did(self, tool: str, *args: object, result: dict[str, Any]) -> dict[str, Any]:
        self.ran.append(f"{tool}({', '.join(map(as_json, args))})")
        return result


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--serve", action="store_true", help="start the service and its console, with sample data")
    parser.add_argument("--port", type=int, default=0, help="for --serve (default: a free one)")


def run(options: argparse.Namespace) -> int:
    if options.serve:
        return int(import_module("guardrails.cli.commands.demo_service").run(options.port))
    policy = shipped_policies() / "support.yaml"
    _title("The policy (policies/support.yaml)")
    print(*(f"  {line}" for line in policy.read_text(encoding="utf-8").splitlines() if line), sep="\n")
    with TemporaryDirectory() as folder:
        log = AuditLog(Path(folder, "decisions.jsonl"))
        guard = Guard.load(policy, audit=log, state="memory", clock=count(_START).__next__)
        _title("\nA conversation, with a scripted model")
        _converse(import_module("guardrails.adapters.native"), guard)
        log.close()
        _title("\nThe decisions, read back from the log")
        print_records(decisions(*log.paths))
    print("\nNext: `guardrails init` writes a policy of your own, with its test.")
    return FINE


def _converse(native: ModuleType, guard: Guard) -> None:
    call, say = native.call, native.say
    script = {
        "Order A17 came late. Can I have 50 back?": [
            call("lookup_order", order="A17"),
            call("refund", order="A17", amount=50),
            say("Sorry about that. I have refunded 50."),
        ],
        "Make it another 500.": [
            call("refund", order="A17", amount=500),
            say("I can't: refunds over 100 need a person. Please ask our staff."),
        ],
        "Then show me all my orders.": [call("search_orders", limit=1000), say("Here are the latest 20.")],
    }
    shop = _Shop()
    model = native.PretendModel(reply for replies in script.values() for reply in replies)
    agent = native.Agent(model=model, tools=[shop.lookup_order, shop.refund, shop.search_orders], guard=guard)
    for message in script:
        print()
        _line("user", message)
        for event in agent.run(message, session="demo").events:
            if isinstance(event, native.ToolCalled):
                _line("call", f"{event.tool}({', '.join(f'{k}={as_json(v)}' for k, v in event.args.items())})")
            elif isinstance(event, native.ToolReturned):
                _line("", f"{styled(f'{event.effect:7}', event.effect, sys.stdout)}  {_outcome(event)}")
            else:
                _line("agent", event.text)
    print("\n  What really ran:", *shop.ran, sep="\n    ")


def _outcome(returned: Any) -> str:
    return as_json({key: value for key, value in returned.result.items() if key != NOTICE_KEY})


def _title(text: str) -> None:
    print(styled(text, "title", sys.stdout))


def _line(speaker: str, text: str) -> None:
    print(f"  {styled(f'{speaker:5}', 'faint', sys.stdout)}  {text}")
