"""Wrappers that scale, clip or hold rewards."""
