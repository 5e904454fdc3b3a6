"""What to believe: posteriors, exact and approximate, and the priors that behaviour implies."""
