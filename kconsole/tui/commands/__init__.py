"""The `:` commands, and the navigation that they perform."""
