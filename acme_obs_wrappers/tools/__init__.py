"""Functions that work on a whole chain."""
