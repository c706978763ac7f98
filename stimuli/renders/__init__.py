"""Coloured triangles to pictures, in worker processes."""
