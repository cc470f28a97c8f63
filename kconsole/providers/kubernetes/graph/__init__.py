"""Says what refers to what. Order, impact, diagnosis and export all read this one graph. No I/O."""
