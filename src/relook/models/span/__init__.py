"""The fuzzy-span extractor (FSUIE): nested entities, relations and sentiment triplets."""
