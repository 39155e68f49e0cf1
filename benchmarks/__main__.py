"""Run every benchmark, each in a process of its own, and print the tables of docs/operations/performance.md."""

import subprocess
import sys

from benchmarks.harness import ROOT

PARTS = ("decisions", "expressions", "state", "audit", "adk", "langchain", "mcp", "hook", "commands", "authoring")
PARTS += (
    "diff",
    "sensitive",
    "functions",
    "real_commands",
    "agentdojo",
    "wide",
    "scaling",
    "approvals",
    "placeholders",
    "console",
    "event_loop",
    "soak",
)
PARTS += ("service", "openai_agents", "pydantic_ai", "streaming")

sys.exit(max(subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], cwd=ROOT).returncode for part in PARTS))
