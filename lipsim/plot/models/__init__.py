"""Plots of models, their fits and their comparison."""
