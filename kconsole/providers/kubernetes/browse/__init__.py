"""Serves lists, details, logs and editable text to the console and to `describe`."""
