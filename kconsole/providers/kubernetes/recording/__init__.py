"""Keeps what the watches see: who changed what, and what went wrong afterwards."""
