"""Shows CPU and memory, from the metrics API where a cluster has one."""
