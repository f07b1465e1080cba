"""Wrappers that select, join, delay or standardise observations."""
