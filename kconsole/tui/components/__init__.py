"""The pages and dialogs that screens are built from."""
