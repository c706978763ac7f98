"""VGG on a CPU, computing only the units that see where an image differs from its reference."""
