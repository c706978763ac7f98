"""One reader a format. Each takes a `Source` and a `Reading`, and yields sketches."""
