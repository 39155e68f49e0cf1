"""Static types, and the checker that finds mistakes before an expression runs."""
