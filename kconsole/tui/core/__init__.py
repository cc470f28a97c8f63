"""What every screen relies on: the app's base class, keys, themes and type-ahead."""
