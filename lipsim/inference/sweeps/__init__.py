"""Grids of models."""
