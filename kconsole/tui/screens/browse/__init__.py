"""The live list of resources, and the actions on its rows."""
