"""Judges what pods ask for, and where they fit, as the scheduler and quotas do. No I/O."""
