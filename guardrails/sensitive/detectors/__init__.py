"""One module for each family of secrets and personal data."""
