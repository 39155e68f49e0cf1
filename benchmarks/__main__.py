"""Run every benchmark, each in a process of its own. docs/operations/performance.md quotes the main figures."""

import subprocess
import sys

from benchmarks.harness import ROOT

PARTS = (
    *("decisions", "expressions", "scaling", "wide", "state", "audit", "approvals", "event_loop"),
    *("adk", "langchain", "openai_agents", "pydantic_ai", "mcp", "hook", "service", "console", "features"),
    *("commands", "authoring", "diff", "functions", "sensitive", "placeholders", "streaming"),
    *("real_commands", "agentdojo", "soak"),
)

sys.exit(max(subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], cwd=ROOT).returncode for part in PARTS))
