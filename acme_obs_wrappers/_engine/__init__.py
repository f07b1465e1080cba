"""Runs the public bases: their transforms, episodes, specs and pickles."""
