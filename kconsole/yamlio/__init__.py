"""Reads and writes all YAML and JSON, with scalars typed as kubectl types them."""
