"""A study as the rest of the code sees it: its trials, messages, objects and exclusions."""
