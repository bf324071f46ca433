"""The listed names: their `table`, a `matcher` for texts, and a search for the `nearest`."""
