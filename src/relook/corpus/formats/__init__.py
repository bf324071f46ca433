"""One reader a format. Each yields records."""
