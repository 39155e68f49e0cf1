"""The stored format of keys and records."""
