"""The tagger: a distribution over BIOES tags for each token."""
