"""Plans, applies, waits for and browses Kubernetes objects."""
