"""The scenarios of the contract suite. Each function whose name starts with `test_` is run on every able driver."""
