"""The commands, a file for each area. Each imports its work only when it runs."""
