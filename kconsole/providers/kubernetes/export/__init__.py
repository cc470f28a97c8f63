"""Turns live objects into ones that can be applied again, here or elsewhere. No I/O."""
