"""Keeps the values that a chart makes up at random, such as passwords, across upgrades."""
