"""Synthetic copies of a recording."""
