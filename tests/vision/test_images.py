import contextlib
import io

import cv2
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from plumbing import InputError
from vision import encode_png, find_images, find_object_pictures, read_image
from vision.tuned.resizing import resize_square

GREY = np.arange(256, dtype=np.uint8).reshape(8, 32)
DEEP = GREY.astype(np.uint16) * 257
BLACK = np.zeros_like(GREY)


def by_pillow(image, kind="PNG", **options):
    stream = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        stream, kind, **options
    )
    return stream.getvalue()


def by_opencv(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels)[1].tobytes()


SAME_PICTURE = {
    "grey": by_pillow(GREY),
    "rgb": by_pillow(np.dstack([GREY] * 3)),
    "palette": by_pillow(Image.fromarray(GREY).convert("P"), "GIF"),
    "grey 16": by_opencv(DEEP),
    "rgb 16": by_opencv(np.dstack([DEEP] * 3)),
    "tiff 16": by_opencv(DEEP, ".tif"),
    "tiff float": by_pillow(GREY.astype(np.float32) / 255, "TIFF"),
    "tiff int32": by_pillow(DEEP.astype(np.int32), "TIFF"),
    "ink as alpha": by_pillow(np.dstack([BLACK, 255 - GREY])),
    "ink as alpha 16": by_opencv(np.dstack([DEEP * 0] * 3 + [65535 - DEEP])),
    "webp": by_pillow(np.dstack([BLACK] * 3 + [255 - GREY]), "WEBP", lossless=True),
    "bmp": by_pillow(GREY, "BMP"),
}


@pytest.mark.parametrize("kind", SAME_PICTURE)
def test_every_depth_and_layout_gives_the_same_pixels(kind):
    found = read_image(SAME_PICTURE[kind])
    assert found.dtype == np.uint8
    np.testing.assert_array_equal(found, GREY)


@pytest.mark.parametrize("pixels", [GREY, DEEP, Image.fromarray(GREY).convert("P")])
def test_a_transparent_colour_becomes_white(pixels):
    assert read_image(by_pillow(pixels, transparency=0))[0, :3].tolist() == [255, 1, 2]


def test_colour_is_rgb_and_one_bit_is_black_and_white():
    assert read_image(by_opencv(np.uint8([[[0, 10, 200]]]))).tolist() == [[[200, 10, 0]]]
    assert read_image(by_pillow(np.array([[True, False]]))).tolist() == [[255, 0]]


def test_a_photograph_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    np.testing.assert_array_equal(read_image(by_pillow(GREY, exif=exif)), np.rot90(GREY, -1))


@pytest.mark.parametrize("side", [9_000, 14_000])
def test_a_huge_image_is_refused_before_it_is_decoded(side):
    header_only = by_pillow(Image.new("1", (side, side)))[:200]
    with pytest.raises(InputError, match=r"big\.png is over the limit"):
        read_image(header_only, "big.png")


@pytest.mark.parametrize("content", [b"", b"%!PS-Adobe-3.0 EPSF-3.0", SAME_PICTURE["grey"][:50]])
def test_an_unreadable_file_is_named(tmp_path, content):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.png"):
        read_image(tmp_path / "bad.png")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(sorted(SAME_PICTURE)), st.integers(0, 60), st.binary(max_size=4))
def test_damage_gives_pixels_or_a_message(kind, place, junk):
    content = SAME_PICTURE[kind]
    with contextlib.suppress(InputError):
        assert read_image(content[:place] + junk + content[place + len(junk) :]).dtype == np.uint8


def test_ids_are_paths_within_the_folder(tmp_path):
    for name in ("a.PNG", "birds/a.v2.jpg", ".hidden/b.png", "._a.png", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_images(tmp_path)) == ["a", "birds/a.v2"]
    (tmp_path / "a.jpg").touch()
    with pytest.raises(InputError, match="same id"):
        find_images(tmp_path)


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        find_images(tmp_path)


def test_a_subfolder_called_images_hides_nothing_that_is_needed(tmp_path):
    for name in ("images/box.png", "birds/owl.png", "images/ring.svg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_object_pictures(tmp_path, svg=True)) == ["box", "ring"]
    assert list(find_object_pictures(tmp_path, ["birds/owl"])) == ["birds/owl", "box"]
    (tmp_path / "cafe\u0301.JPG").touch()
    assert list(find_object_pictures(tmp_path)) == ["birds/owl", "caf\u00e9", "box"]
    (tmp_path / "contexts.json").touch()
    assert list(find_object_pictures(tmp_path)) == ["box"]


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_a_png_holds_the_pixels_that_it_was_given(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    np.testing.assert_array_equal(Image.open(io.BytesIO(encode_png(pixels))), pixels)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_tiff_whose_white_is_zero_is_not_read_as_its_negative(dtype):
    stored, stream = np.array([[0, np.iinfo(dtype).max]], dtype), io.BytesIO()
    Image.fromarray(stored).save(stream, "TIFF")
    black_is_zero = b"\x06\x01\x03\x00\x01\x00\x00\x00\x01"
    content = stream.getvalue().replace(black_is_zero, black_is_zero[:-1] + b"\x00")
    assert read_image(content).tolist() == [[255, 0]]


@given(st.integers(1, 1200), st.sampled_from([32, 224, 299, 518]))
@example(300, 224)
def test_the_quick_resize_is_pillows_to_the_bit(old, new):
    image = np.random.default_rng(old).integers(-99, 355, (old, old)).clip(0, 255).astype(np.uint8)
    expected = Image.fromarray(image).resize((new, new), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(resize_square(image, new), expected)
