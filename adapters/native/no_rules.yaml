# The policy of an agent that has no guard: arguments are converted, and only those that do not fit are refused.
rules: []
