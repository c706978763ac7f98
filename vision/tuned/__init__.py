"""Compiled kernels. VGG's compute only the units that see where an image differs from another."""
