"""The probability of what a subject did on each trial, under a Model."""
