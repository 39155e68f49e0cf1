"""Reading policy files: YAML, its expected shape, and includes."""
