"""Claude Code's hooks. `events` and `outputs` import nothing of the engine, so they still work when that does not."""
