import pytest

from sketches import Labelling, read_sketches

PEN = 'stroke="black" fill="none" stroke-linecap="round" stroke-linejoin="round"'


@pytest.fixture
def samples(shared_data):
    return shared_data / "formats"


@pytest.fixture
def read_text(tmp_path):
    """Save some text or bytes under a name, and read the sketches in it."""

    def read(name, content, **labelling):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_sketches(path, Labelling(**labelling)))

    return read


@pytest.fixture
def read_svg(read_text):
    """The sketch in an SVG of 100 x 100 with black strokes, given what is inside it."""

    def read(body, root='width="100" height="100"'):
        start = f'<svg xmlns="http://www.w3.org/2000/svg" {PEN} {root}>'
        return read_text("a.svg", f"{start}{body}</svg>")[0]

    return read
