"""Holds what the IAM types share: policy documents, trust, and who has which role."""
