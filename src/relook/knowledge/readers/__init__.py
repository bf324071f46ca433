"""Knowledge and rules from the user's files. Start at `files` and `rule_files`."""
