"""Wrappers that scale or repeat actions."""
