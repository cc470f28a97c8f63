"""Builds what both front ends show, as lines of styled text. Each front end picks the colours."""
