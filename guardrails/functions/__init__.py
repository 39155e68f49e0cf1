"""The functions that policies have beyond CEL's own. `table` binds them; the other modules are their parsers."""
