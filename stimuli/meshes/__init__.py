"""Mesh files to coloured triangles. Loaded only by the processes that render."""
