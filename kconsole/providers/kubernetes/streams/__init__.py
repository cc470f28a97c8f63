"""Reaches into pods: their logs, their shells and their ports."""
