"""Runs a throwaway Kubernetes on loopback: a real control plane, with a simulated node."""
