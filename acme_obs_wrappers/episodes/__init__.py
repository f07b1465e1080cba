"""Wrappers that start, cut or count episodes."""
