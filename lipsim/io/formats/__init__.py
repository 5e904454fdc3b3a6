"""The files and objects of other programs."""
