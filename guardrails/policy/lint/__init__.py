"""Checking rules against their hooks' variables and the tools' schemas."""
