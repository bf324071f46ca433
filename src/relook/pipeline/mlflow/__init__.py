"""MLflow: the record of runs, and the model registry."""
