"""Holds what the EKS types share, and what concerns several of them, as an upgrade does."""
