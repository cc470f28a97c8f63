"""Builds the details of one object: what is wrong with it, its facts, and its events."""
