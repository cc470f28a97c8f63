"""Sends the writes of a previewed change, and builds the states that undo them."""
