"""Triples to subjects, and sources that find them."""
