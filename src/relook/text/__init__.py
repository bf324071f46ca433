"""Text to units, pieces and windows, and offsets back."""
