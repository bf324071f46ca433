"""The saved model and its predict path."""
