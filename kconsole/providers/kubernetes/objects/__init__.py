"""Holds the pure rules that are true of every object: its kind, metadata, selectors and schema."""
