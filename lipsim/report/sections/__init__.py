"""The sections of a recording's report."""
