"""The span scorer: it weighs rival spans by both looks and by knowledge, and calibrates."""
