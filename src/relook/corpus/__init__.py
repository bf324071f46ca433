"""Labelled text: one reader a format, checks and splits."""
