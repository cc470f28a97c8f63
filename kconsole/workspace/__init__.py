"""Joins states, engine and providers. Both front ends call this layer."""
