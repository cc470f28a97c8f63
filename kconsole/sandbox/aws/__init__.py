"""Stands in for AWS on loopback: our own add-on emulator, and moto for everything else."""
