"""Policy tests: reading, running and reporting them."""
