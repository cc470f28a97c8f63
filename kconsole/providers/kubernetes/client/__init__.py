"""Talks to one API server: kubeconfig, credentials, requests, discovery and watches."""
