"""Many units at once: one signal on single trials, and a summary of each unit."""
