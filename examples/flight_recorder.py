"""Record a guarded run, and make a report that shows it: `python examples/flight_recorder.py`.

The model is scripted, so this needs no key and no network. It writes to the folder `flight-example`.
"""

from pathlib import Path

from guardrails import Guard
from guardrails.adapters.native import PretendModel, call
from guardrails.adapters.recording import FlightRecorder
from guardrails.adapters.recording.native import RecordedAgent

POLICY = """
rules:
  - {id: big-refund, tool: refund, when: args.amount > 100, effect: deny, reason: refunds over 100 need a person}
  - {id: staff-notes, hook: after_tool, tool: read_notes, effect: deny, reason: staff notes are private}
"""


def find_order(order: str) -> dict:
    """Look up an order."""
    return {"order": order, "total": 540, "customer": "kim@example.com"}


def read_notes(order: str) -> str:
    """Read what staff wrote about an order."""
    return "third complaint this month"


def refund(order: str, amount: int) -> dict:
    """Pay money back."""
    return {"paid": amount}


def main() -> None:
    folder = Path("flight-example")
    folder.mkdir(exist_ok=True)
    policy, log, traces = folder / "support.yaml", folder / "decisions.jsonl", folder / "traces.jsonl"
    policy.write_text(POLICY, encoding="utf-8")
    model = PretendModel(
        [
            [call("find_order", order="A-7"), call("read_notes", order="A-7")],
            call("refund", order="A-7", amount=540),
            call("refund", order="A-7", amount=40),
            "I have refunded the 40 for shipping. A colleague will look at the rest.",
        ]
    )
    with FlightRecorder(traces) as recorder:
        guard = Guard.load(policy, audit=[log, recorder])
        agent = RecordedAgent(model, [find_order, read_notes, refund], guard=guard, recorder=recorder, name="support")
        print(agent.run("Order A-7 came broken. Please refund it.", session="chat-1"))
    print(f"\nTo see the trace: guardrails audit report {log} --traces {traces} -o {folder / 'report.html'}")


if __name__ == "__main__":
    main()
