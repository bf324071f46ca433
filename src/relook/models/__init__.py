"""The tagger and its lattice."""
