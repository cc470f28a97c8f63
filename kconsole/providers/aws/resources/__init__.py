"""Holds one module for each AWS type, named after it: `aws.eks.addon` is in `eks_addon`."""
