"""Fitting a Model to behaviour."""
