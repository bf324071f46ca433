"""What a model says about the data: texts to label, names to add, labels to check."""
