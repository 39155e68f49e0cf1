"""From an event to a decision."""
