"""Scanning, filtering, counting and verifying a log."""
