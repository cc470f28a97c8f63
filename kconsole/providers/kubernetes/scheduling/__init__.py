"""Judges where pods fit, as the scheduler does, for drains, plans and problems alike."""
