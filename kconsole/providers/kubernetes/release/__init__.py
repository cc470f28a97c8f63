"""Releases apps and charts: their inventories, Leases, hooks and prunes."""
