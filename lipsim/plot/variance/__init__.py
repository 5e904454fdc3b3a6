"""Plots of how spike counts vary between trials."""
