"""Holds the pure rules about Kubernetes objects. Nothing here does I/O."""
