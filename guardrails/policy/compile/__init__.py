"""From a policy document to rules with parsed expressions."""
