"""Features of image files."""

from itertools import islice

import numpy as np
import pandas as pd

from plumbing import progress

from .encoder import Encoder
from .features import Features, join_features
from .images import Sources, find_images, read_image


def embed_images(
    sources: Sources, encoder: Encoder | None = None, *, cluster: str | None = None
) -> Features:
    """Features of image files, or of all those in and under folders."""
    encoder = encoder or Encoder()
    paths = find_images(sources)
    provenance = encoder.provenance
    names = iter(paths)
    batches = encoder.embed_stream(paths.values(), read_image, cluster=cluster)
    with progress(None, "Embedding", total=len(paths), unit="images") as bar:

        def label(matrix: np.ndarray) -> Features:
            bar.update(len(matrix))
            ids = pd.DataFrame({"id": list(islice(names, len(matrix)))})
            return Features(matrix, ids, provenance)

        return join_features(label(matrix) for _, matrix in batches)
