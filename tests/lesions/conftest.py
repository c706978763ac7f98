import numpy as np
import pytest

from sketches import Sketch, Stroke
from vision import Encoder


@pytest.fixture(scope="session")
def encoder():
    return Encoder("vgg16", precision="float32")


@pytest.fixture(scope="session")
def series():
    """Three drawings of one target, with the strokes that are hard to lesion."""
    box = Stroke(np.array([[80, 80], [220, 80], [220, 200], [80, 200], [80, 80]]))
    crossing = Stroke(np.array([[40, 60], [260, 230]]))
    along_the_box = Stroke(np.array([[120, 81], [280, 81]]), width=8)
    leg = Stroke(np.array([[90, 200], [85, 299]]))
    dot = Stroke(np.array([[3, 3]]))
    drawings = [(box, crossing, along_the_box, leg, leg, dot), (box,), (box, leg)]
    return [
        Sketch(f"p1_chair_{n}", strokes, labels={"pair": "p1", "target": "chair", "repetition": n})
        for n, strokes in enumerate(drawings)
    ]
