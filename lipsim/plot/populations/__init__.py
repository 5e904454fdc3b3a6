"""Plots of population signals, and of many units."""
