"""Documents and runs, as people see them."""
