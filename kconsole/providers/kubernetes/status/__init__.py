"""Judges whether objects are ready, waits until they are, and says why they are not."""
