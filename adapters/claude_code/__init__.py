"""Claude Code's hooks.

`events`, `outputs` and `session_notes` import nothing of the engine, so they still work when that does not.
"""
