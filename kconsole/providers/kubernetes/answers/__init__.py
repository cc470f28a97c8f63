"""Answers the questions that span many objects: who may, what can reach, and what is full."""
