"""Turns what the kubelet, the runtime and a log say into the cause, in plain words."""
