"""CEL's values, and the helpers that compiled code calls."""
