"""The guard, and how it reaches a decision."""
