"""Numerical methods that several layers share. They know nothing of models or recordings."""
