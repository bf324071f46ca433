"""A table in four steps: its `cells`, its `header` row, its `layout`, and its `rows` as entries."""
