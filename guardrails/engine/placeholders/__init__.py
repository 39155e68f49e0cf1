"""Reversible placeholders: the model sees `<email_1>`, and rules, tools and approvers see the value."""
