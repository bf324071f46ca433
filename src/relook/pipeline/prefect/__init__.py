"""The pipeline under Prefect: a coordinator, and GPU workers in clones of their own."""
