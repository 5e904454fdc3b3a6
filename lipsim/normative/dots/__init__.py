"""The ideal subject of the dots task: when to stop, and when to take the sure target."""
