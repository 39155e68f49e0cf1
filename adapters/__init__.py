"""Plugs a guard into agent frameworks. An adapter translates, and decides nothing."""
