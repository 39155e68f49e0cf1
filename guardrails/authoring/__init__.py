"""Tools for whoever writes a policy: tests, replay, drafts and editor schemas. None touches a real log or state."""
