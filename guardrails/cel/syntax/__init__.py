"""Parse CEL text into a syntax tree."""
