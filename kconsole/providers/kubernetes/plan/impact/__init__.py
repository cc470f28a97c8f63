"""Finds what a plan does beyond its diff: what it breaks, loses, restarts or cuts off."""
