"""Wald's sequential analysis."""
