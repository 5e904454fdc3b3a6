"""Recordings as HDF5 files."""
