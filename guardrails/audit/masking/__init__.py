"""Removing secrets and personal data from records."""
