"""Holds the rule of each kind, which reads health and symptom from the object alone."""
