"""Says who made an object and who owns each field, and so what a file may change. No I/O."""
