"""Fit units under a diffusion, and read the decision variable from their spikes."""
