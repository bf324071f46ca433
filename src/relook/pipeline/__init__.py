"""Workspaces, and what DVC needs to run the stages."""
