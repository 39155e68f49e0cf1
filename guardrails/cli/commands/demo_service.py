"""`guardrails demo --serve`: the service, with sample decisions and open questions in a temporary folder."""

import argparse
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from guardrails.audit.layout import DEFAULT_NAME
from guardrails.cli.commands import serve
from guardrails.engine.storage import STATE_FILE
from guardrails.guard import Guard
from guardrails.server.tokens import Identity, Tokens

_POLICY = """
name: support
rules:
  - {id: big-refund, tool: refund, when: args.amount > 100, effect: ask, reason: Refunds over 100 need a person}
  - id: close-account
    tool: close_account
    effect: ask
    reason: Closing an account needs two managers
    approvers: {when: approver.role == "manager", count: 2}
  - {id: no-export, tool: export_customers, effect: deny, reason: Customer lists stay in the company}
  - {id: small-searches, tool: search_orders, when: args.limit > 20, effect: rewrite, set: {args.limit: 20}}
"""
_CALLS: list[tuple[str, str, dict[str, Any]]] = [
    ("eve", "lookup_order", {"order": "A17"}),
    ("eve", "refund", {"order": "A17", "amount": 50}),
    ("eve", "search_orders", {"limit": 1000}),
    ("eve", "refund", {"order": "A17", "amount": 500}),
    ("sam", "export_customers", {"format": "csv"}),
    ("sam", "close_account", {"account": "C-2041"}),
]


def run(port: int) -> int:
    serve.require_server()
    with TemporaryDirectory() as folder:
        home = Path(folder)
        policy = home / "support.yaml"
        policy.write_text(_POLICY, encoding="utf-8")
        with closing(Guard.load(policy, audit=home / DEFAULT_NAME, state=home / STATE_FILE)) as guard:
            for user, tool, args in _CALLS:
                last = guard.before_tool(tool, args, session=f"chat-{user}", context={"user": {"id": user}})
            guard.answer(last, approved=True, by={"id": "bob", "role": "manager"}, note="Confirmed by phone")
        with closing(Tokens(home)) as tokens:
            manager = tokens.add(Identity({"id": "ann", "role": "manager"}, ["approve", "audit"]))
            agent = tokens.add(Identity({"id": "agent"}, ["decide"]))

        def invite(url: str) -> None:
            print(f"Sign in as Ann, a manager:\n\n  {url}/#token={manager}\n\nAsk for a decision, as an agent would:\n")
            print(f"  curl {url}/v1/before_tool -H 'Authorization: Bearer {agent}' \\")
            print("""    -d '{"tool": "refund", "args": {"order": "B2", "amount": 900}}'""")
            print("\nPress Ctrl-C to stop. Nothing is left behind.", flush=True)

        parser = argparse.ArgumentParser()
        serve.configure(parser)
        return serve.run(parser.parse_args(["--policy", str(policy), "--home", folder, "--port", str(port)]), invite)
