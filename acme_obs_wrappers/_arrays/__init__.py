"""Nests, leaves, bounds and casts. Nothing here knows an environment."""
