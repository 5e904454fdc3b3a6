"""What to do: where to aim, how to move, how long to take and which gamble to pick."""
