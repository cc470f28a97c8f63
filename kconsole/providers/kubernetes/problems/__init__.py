"""Finds what is wrong on a cluster now, and traces each symptom to its root cause."""
