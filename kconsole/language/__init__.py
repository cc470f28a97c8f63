"""Knows YAML and its fields for the editor: what may go where, and what is wrong. No I/O."""
