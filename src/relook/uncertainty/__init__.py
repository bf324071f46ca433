"""Which parts of a first look are in doubt."""
