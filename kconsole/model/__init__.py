"""Defines the types and pure functions that every other layer shares. Nothing here does I/O."""
