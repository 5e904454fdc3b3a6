"""What is shown on each trial, and what the subject reports."""
