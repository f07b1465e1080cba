"""Wrappers that render, change or record images."""
