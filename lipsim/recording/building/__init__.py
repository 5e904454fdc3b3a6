"""Trains from ordinary arrays of spike times, and the checks that those must pass."""
