"""Turns day-two actions, such as a drain, into states for a plan. Nothing here writes."""
