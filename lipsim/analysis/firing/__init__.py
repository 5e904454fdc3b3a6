"""Analyses of spikes and mean rates."""
