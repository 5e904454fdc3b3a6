"""Plots of choices, response times and confidence."""
