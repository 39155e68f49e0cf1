"""Writing starter policies, their tests and editor schemas."""
