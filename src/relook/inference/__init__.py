"""All that `predict` runs, and the model folder that it reads."""
