"""Holds the parts that the editor is built from."""
