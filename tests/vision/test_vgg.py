"""The tuned and dense paths against stock torchvision and the published rasters' features."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision import transforms

from vision import Encoder, dense, embed_images, pearson, read_image, vgg
from vision.backbone import InputFormat, as_rgb, fit_image
from vision.weights import read_weights

UP_TO_POOL2 = slice(10)


@pytest.fixture(scope="module")
def images(scribble):
    rng = np.random.default_rng(0)
    corners = np.full((224, 224), 255, np.uint8)
    corners[::223, ::223] = 0
    patch = np.full((200, 340, 3), 255, np.uint8)
    patch[60:120, 200:280] = (255, 255, 0)
    noise = rng.integers(0, 256, (224, 224, 3), np.uint8)
    return [scribble(0), np.full((300, 300), 255, np.uint8), corners, patch, noise]


@pytest.fixture(scope="module")
def stock_layers(stock_vgg19, stock_input, images):
    outputs = {"conv3_1": stock_vgg19.features[:12](stock_input(images))}
    outputs["pool5"] = stock_vgg19.features[12:](outputs["conv3_1"])
    outputs["fc6"] = stock_vgg19.classifier[:2](outputs["pool5"].flatten(1))
    outputs["fc8"] = stock_vgg19.classifier[2:](outputs["fc6"])
    return {name: values.numpy() for name, values in outputs.items()}


def assert_close(found, expected):
    expected = np.asarray(expected).reshape(len(expected), -1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("layer", ["conv3_1", "pool5", "fc8", None])
def test_vgg19_matches_torchvision(vgg19_file, images, stock_layers, layer):
    encoder = Encoder(weights=vgg19_file, layer=layer, device="cpu", cache=False)
    expected = stock_layers[layer or "fc6"]
    assert encoder.output_shape == expected.shape[1:]
    assert_close(encoder.embed(images), expected)


def test_the_path_for_gpus_matches_torchvision(vgg19_file, images, stock_layers):
    parameters = vgg.find_parameters(read_weights(vgg19_file), vgg19_file, "vgg19", "fc6")
    forward = dense.vgg_forward(
        vgg.list_layers("vgg19", "fc6"), parameters, InputFormat(), "float32", "cpu"
    )
    network = dense.DenseNetwork(forward, "cpu", batch_size=2)
    fitted = [fit_image(image, (224, 224), "whole") for image in images]
    grey, colour = network(np.stack(fitted[:3])), network(np.stack([as_rgb(fitted[0]), fitted[4]]))
    assert_close(grey, stock_layers["fc6"][:3])
    assert_close(colour, stock_layers["fc6"][::4])
    np.testing.assert_array_equal(colour[0], grey[0])


@pytest.mark.parametrize(
    ("fault", "scale", "is_safe"),
    [
        (lambda y: y * 1.001, 1, True),
        (lambda y: y.index_fill(0, torch.tensor(1), 0), 1, False),
        (lambda y: y.index_fill(0, torch.tensor(1), torch.nan), 1, False),
        (lambda y: y.view(7), 1, False),
        (lambda y: y, 1e4, False),
        (lambda y: y.nan_to_num(0), torch.nan, False),
    ],
    ids=["rounding", "zeros", "nan", "error", "near overflow", "hidden nan"],
)
def test_a_fused_kernel_is_used_only_if_it_passes_its_trial(fault, scale, is_safe, monkeypatch):
    def fused(x, weight, bias, *settings):
        return fault(torch.conv2d(x, weight, bias, *settings).relu())

    monkeypatch.setattr(torch, "cudnn_convolution_relu", fused)
    inputs = torch.ones(2, 8, 4, 4) * scale, torch.ones(8, 8, 3, 3), torch.ones(8)
    assert dense._is_fusing_safe(lambda convolve: convolve(*inputs)) == is_safe


def test_kernels_for_narrower_registers_match_torchvision(
    vgg19_file, images, stock_layers, tmp_path
):
    np.save(tmp_path / "image.npy", images[0])
    script = (
        "import sys, numpy as np, vision, vision.tuned.vectors as vectors\n"
        "assert vectors.WIDTH == 16\n"
        "encoder = vision.Encoder('vgg19', 'conv3_1', sys.argv[1], device='cpu', cache=False)\n"
        "np.save('found.npy', encoder.embed([np.load('image.npy')]))"
    )
    plain_cpu = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run(
        [sys.executable, "-c", script, vgg19_file], cwd=tmp_path, env=plain_cpu, check=True
    )
    assert_close(np.load(tmp_path / "found.npy"), stock_layers["conv3_1"][:1])


def test_published_rasters_give_the_reference_features(shared_data):
    reference = np.load(shared_data / "reference" / "vgg16_fc6.npz")
    encoder = Encoder("vgg16", precision="float32", cache=False)
    features = embed_images(shared_data / "study1" / "png", encoder)
    expected = reference["features"][np.argsort(reference["id"])]
    assert features.labels["id"].tolist() == sorted(reference["id"])
    assert np.abs(features.matrix - expected).max() < 1e-4
    assert np.diag(pearson(features.matrix, expected)).min() >= 0.9999


@pytest.mark.parametrize(("precision", "limit"), [("float16", 0.001), ("bfloat16", 0.005)])
def test_sixteen_bits_barely_move_a_similarity(shared_data, precision, limit, monkeypatch):
    monkeypatch.setattr("vision.networks._CPU_BATCH", 1)  # Most processors emulate these, slowly.
    reference = np.load(shared_data / "reference" / "vgg16_fc6.npz")
    ids, expected = reference["id"][::21], reference["features"][::21]
    images = [read_image(shared_data / "study1" / "png" / f"{name}.png") for name in ids]
    found = Encoder("vgg16", precision=precision, cache=False).embed(images)
    assert np.abs(found - expected).max() > 1e-3, "it was not used"
    assert np.abs(pearson(found) - pearson(expected)).max() < limit


def test_features_do_not_depend_on_batch_or_order(vgg19_file, scribble):
    encoder = Encoder(weights=vgg19_file, device="cpu", cache=False)
    images = [scribble(seed, n_lines=1 + seed % 2) for seed in range(5)]
    together = encoder.embed(images)
    np.testing.assert_array_equal(encoder.embed(images[::-1])[::-1], together)
    np.testing.assert_array_equal(encoder.embed(images[3:4]), together[3:4])


boxes = st.lists(
    st.tuples(*[st.integers(0, 223)] * 2, *[st.integers(1, 40)] * 2, st.integers(0, 255)),
    max_size=3,
)


def paint(image, boxes):
    image = image.copy()
    for top, left, height, width, grey in boxes:
        image[top : top + height, left : left + width] = grey
    return image


@settings(max_examples=15)
@given(shared=boxes, own=boxes, only_in_reference=boxes)
def test_any_reference_gives_the_same_features(
    shallow, stock_vgg19, stock_input, shared, own, only_in_reference
):
    common = paint(np.full((224, 224), 255, np.uint8), shared)
    image = paint(common, own)
    found = shallow.embed([image], reference=paint(common, only_in_reference))
    assert_close(found, stock_vgg19.features[UP_TO_POOL2](stock_input([image])))


def test_groups_match_single_images_however_long_they_are(shallow, scribble):
    intact = scribble(1)
    many = [intact, *(paint(intact, [(4 * i, 5 * i, 6, 6, 0)]) for i in range(40)), intact]
    groups = [[scribble(2)], many, [], [scribble(3), scribble(3, n_lines=2)]]
    found = list(shallow.embed_groups(groups))
    assert [len(rows) for rows in found] == [1, 42, 0, 2]
    assert_close(np.concatenate(found), shallow.embed(image for group in groups for image in group))
    np.testing.assert_array_equal(found[1][0], found[1][-1])


@pytest.mark.parametrize("shape", [(300, 300), (301, 227), (199, 210, 3)])
def test_authors_preprocessing_is_their_pad_and_crop(shallow, stock_vgg19, stock_input, shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    steps = transforms.Pad(10), transforms.CenterCrop(224), transforms.ToTensor()
    found = replace(shallow, preprocessing="authors").embed([image])
    assert_close(found, stock_vgg19.features[UP_TO_POOL2](stock_input([image], *steps)))


def test_an_edit_to_the_vectors_recompiles_the_kernels_of_other_files(tmp_path):
    tuned = tmp_path / "tuned"
    tuned.mkdir()
    source = (Path(vgg.__file__).parent / "tuned" / "vectors.py").read_text()
    (tuned / "user.py").write_text(
        "import numpy as np\nfrom .vectors import kernel, maximum, splat, store\n"
        "@kernel\ndef fill(out): store(out, (0,), maximum(splat(1), splat(2)))\n"
        "out = np.zeros(64, 'f'); fill(out); print(out[0])"
    )
    for text, expected in ((source, b"2.0"), (source.replace('">"', '"<"'), b"1.0")):
        (tuned / "vectors.py").write_text(text)
        command = [sys.executable, "-B", "-c", "import tuned.user"]
        assert subprocess.check_output(command, cwd=tmp_path).strip() == expected
        assert list(tmp_path.rglob("*.nbi"))
