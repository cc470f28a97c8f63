"""Defines the command line. Its modules import little at the top, so that --help is quick."""
