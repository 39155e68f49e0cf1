def typed(value):
    """A form of `value` that equals another's only if their types match too, and in which NaN equals itself."""
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, dict):
        return {typed(key): typed(item) for key, item in value.items()}
    return type(value).__name__, repr(value)
