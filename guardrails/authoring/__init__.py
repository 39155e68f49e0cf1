"""Tools for policy authors: tests, replay, drafts and editor schemas. None of them changes a real log or state."""
