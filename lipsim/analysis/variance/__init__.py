"""Analyses of how spike counts vary between trials."""
