"""Tells the editor what a kind's fields are, which names exist, and what is a mistake."""
