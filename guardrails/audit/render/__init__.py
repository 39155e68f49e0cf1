"""Showing records as text, CSV and HTML."""
