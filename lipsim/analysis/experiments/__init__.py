"""Analyses of particular tasks, which set behaviour beside firing."""
