"""`when_python`: conditions written in a subset of Python."""
