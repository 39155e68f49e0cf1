"""Removing one person's data from the state store and the logs."""
