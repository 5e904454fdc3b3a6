"""When and where a decision ends."""
