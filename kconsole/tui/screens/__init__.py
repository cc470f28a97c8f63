"""The console's screens, one for each thing that a user does."""
