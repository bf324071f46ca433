"""`relook serve`: a model behind HTTP."""
