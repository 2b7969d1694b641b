"""Changing a home. `run` is the one function for it, and every update ends with a commit."""
