"""What analyses share: the trials and counts that they take, and how those are grouped."""
