"""Compile a policy document into rules with parsed expressions."""
