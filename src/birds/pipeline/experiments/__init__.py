"""Experiments that measure what leaks do to a score."""
