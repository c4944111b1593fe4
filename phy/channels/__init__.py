"""Channel models. Each is frozen data that draws `Paths`."""
