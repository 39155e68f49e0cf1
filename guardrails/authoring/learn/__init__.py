"""Drafting a policy from a log."""
