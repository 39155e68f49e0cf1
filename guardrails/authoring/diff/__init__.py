"""Comparing policies for all events: `guardrails diff` and `guardrails check --deep`."""
