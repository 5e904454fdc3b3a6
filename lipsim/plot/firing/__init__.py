"""Plots of spikes and mean rates."""
