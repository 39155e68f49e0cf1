"""Reading, checking and parsing policy files."""
