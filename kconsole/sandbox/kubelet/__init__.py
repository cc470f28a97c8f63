"""Answers what the API server asks of a kubelet: logs, exec and port forwards, all made up."""
