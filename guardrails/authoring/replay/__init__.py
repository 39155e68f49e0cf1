"""Re-evaluating a log's events under another policy."""
