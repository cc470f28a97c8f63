"""Stands in for AWS on loopback: our own EKS emulator, and moto for everything else."""
