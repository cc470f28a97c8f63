"""Chooses the request that carries out a state, and reads what the server says it would do."""
