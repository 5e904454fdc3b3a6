"""Synthetic copies of a recording, and the comparison of their mechanisms."""
