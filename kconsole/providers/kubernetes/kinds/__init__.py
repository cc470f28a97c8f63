"""Holds the pure rules of particular kinds that several features need, such as RBAC's."""
