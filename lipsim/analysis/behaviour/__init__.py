"""Analyses of choices, response times and confidence."""
