"""Plots for particular tasks."""
