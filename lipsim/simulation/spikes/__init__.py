"""Rates and spikes of the units that show a decision."""
