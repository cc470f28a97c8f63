"""Turns text into states and back: manifests, SLS, templates and snapshots."""
