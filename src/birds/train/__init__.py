"""Heads, recipes, fitting and runs."""
