"""Example policies, and the packs that `pack:NAME` loads."""
