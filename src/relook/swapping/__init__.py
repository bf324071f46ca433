"""More texts for the second look to learn from, with the knowledge's names in them."""
