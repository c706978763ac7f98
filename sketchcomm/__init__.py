"""The `sketchcomm` command line."""
