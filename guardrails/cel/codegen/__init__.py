"""Compile syntax trees to Python functions."""
