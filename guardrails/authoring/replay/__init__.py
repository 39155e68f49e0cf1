"""Judging a log's events again under another policy."""
