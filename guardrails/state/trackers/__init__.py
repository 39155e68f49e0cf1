"""The tracker types, and how each reads and updates its stored value."""
