"""Public corpora: where their files are, whom to credit, and settings that suit them."""
